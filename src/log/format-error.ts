/** A key, note, checkpoint or proof is malformed, or no trusted key signed it. */
export class LogFormatError extends Error {
  override readonly name = "LogFormatError";
  readonly code = "LOG_FORMAT";
}
