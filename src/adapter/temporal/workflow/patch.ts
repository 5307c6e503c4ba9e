import { patched } from "@temporalio/workflow";

/**
 * Whether new commands may be issued here. `patched` keeps its first answer for a whole run, which
 * would leave a run that began under older code unguarded for good. So each place that the old
 * history has passed asks under an id of its own, until one is new.
 */
export function patch(name: string): () => boolean {
  let asked = 0;
  let isNew = false;
  return () => {
    isNew ||= patched(`${name}-${++asked}`);
    return isNew;
  };
}
