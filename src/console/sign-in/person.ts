import { isId } from "../../gate/ids.ts";
import { readPerson } from "../../gate/remark.ts";
import type { Person } from "../context.ts";

/** Throws for a tenant such as null or "", which must not pass for having none. */
export function checkPerson(subject: string, value: unknown): Person {
  const person = readPerson(subject, value);
  for (const key of ["tenant", "name"]) {
    if (person[key] !== undefined && !isId(person[key])) {
      throw new TypeError(`The ${key} of ${subject} must be text, or be left out`);
    }
  }
  if (person.allTenants !== undefined && typeof person.allTenants !== "boolean") {
    throw new TypeError(`allTenants of ${subject} must be true or false`);
  }
  return person;
}
