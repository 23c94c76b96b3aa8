/** What a tool needs, and what is granted, refused and labelled. The keys are `sharedos.toml`'s. */

/** One name or several. */
export type Words = string | readonly string[];

/** Text such as `"19.99"` keeps every digit. */
export type Amount = number | bigint | string;

/** A length of time, such as `"90s"`, `"8h"` or `"1d"`. */
export type Duration = string;

/** A JSON Schema. */
export type JsonSchema = Readonly<Record<string, unknown>>;

/** One thing that a tool's calls need a grant for. It has a `resource` or a `file`. */
export interface Need {
  /** What is done. */
  action: string;
  /** What it is done to, such as `orders:/{order}`. `{to:email}` and `{link:url}` also work. */
  resource?: string | undefined;
  /** The argument that holds a path among the tenant's files. */
  file?: string | undefined;
  /** The argument that says how much the call spends. */
  amount?: string | undefined;
  /** Whether it needs nothing of a call that gives none of its arguments. */
  optional?: boolean | undefined;
}

/**
 * Marks the session of each allowed call for which all of its conditions hold. A {@link Rule} with
 * `after` then limits what that session may do.
 */
export interface Label {
  name: string;
  /** The session has every one of these labels. */
  after?: Words | undefined;
  /** The actor, or someone who delegated to it, is one of these. */
  actors?: Words | undefined;
  exceptActors?: Words | undefined;
  /** The call is of one of these tools. */
  tools?: Words | undefined;
  exceptTools?: Words | undefined;
  /** The tool's name starts with one of these, and a dot. */
  namespaces?: Words | undefined;
  /** The resource lies at or below a match of one of these patterns, such as `orders:/9*`. */
  resources?: Words | undefined;
  exceptResources?: Words | undefined;
  /** The action is one of these. */
  actions?: Words | undefined;
  /** The arguments do not fit this JSON Schema; see {@link atMost}. */
  unlessArguments?: JsonSchema | undefined;
}

/** Refuses each call for which all of its conditions hold, whatever has been granted. */
export interface Rule extends Label {
  /** Whether a person is asked, and may approve the call. */
  ask?: boolean | undefined;
}

/** The bounds that a grant or a delegation may have. */
export interface Bounds {
  /** Whether it covers nothing below its resources. */
  exact?: boolean | undefined;
  /** For how long it lasts. */
  for?: Duration | undefined;
  until?: Date | string | undefined;
  uses?: number | undefined;
  /** How much its calls may spend in all. */
  amount?: Amount | undefined;
  /** The window within which `uses` and `amount` are counted. */
  per?: Duration | undefined;
  /** A JSON Schema that a call's arguments must fit. */
  ifArguments?: JsonSchema | undefined;
  /** The only fields of a result that the holder gets. */
  view?: Words | undefined;
  /** Rules that ask, and are lifted for it. */
  waive?: Words | undefined;
  /** It counts only in sessions that have one of these purposes. */
  purpose?: Words | undefined;
  /** How many times over it can be passed on. */
  delegable?: number | undefined;
}

/** The JSON Schema of calls in which each of these arguments is a number within its limit. */
export function atMost(limits: Readonly<Record<string, number | bigint>>): JsonSchema {
  const bounds = Object.entries(limits).map(([name, maximum]) => [
    name,
    // An undefined limit would count as absent, and so bound nothing. The kernel refuses null.
    { type: "number", maximum: maximum ?? null },
  ]);
  return { required: Object.keys(limits), properties: Object.fromEntries(bounds) };
}
