/** The errors. */

/** Some actions on a resource, and on all below it unless it is `exact`. */
export interface Permission {
  readonly actions: readonly string[];
  readonly resource: string;
  readonly exact: boolean;
}

/** What every error of this package is. Its `message` is for you, and its `text` for a model. */
export class SharedOSError extends Error {
  /** What happened and what to do about it, in words that a model may read. */
  declare text: string;
  /** The kernel's code for it, such as `no_matching_grant`. */
  declare code?: string;
  /** The rule that refused. */
  declare rule?: string;
  /** What was lacking, if a grant could help. */
  declare needs: readonly Permission[];
  /** The request that was put to a person. */
  declare requestId?: string;

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    // Not enumerable, or a printed error would say everything twice.
    Object.defineProperty(this, "text", { value: this.message, writable: true });
    Object.defineProperty(this, "needs", { value: [], writable: true });
  }
}

/** The kernel refused, and nothing was run. */
export class Denied extends SharedOSError {}

/** A rule asks a person about this call. Once they approve, make exactly the same call again. */
export class ApprovalRequired extends Denied {
  declare requestId: string;
}

/** Something that the decision depends on could not be established, so it was refused. */
export class Unavailable extends SharedOSError {
  /** For `onError`, the port that failed, such as `grants`, `policy`, `audit` or `tool`. */
  declare port?: string;
}

/** A definition, an option or an argument is wrong. */
export class Invalid extends SharedOSError {}

/** A tool was called outside any session, and was not run. */
export class NoSession extends SharedOSError {}

/**
 * The tool was allowed, and has no result that the caller may get.
 *
 * Throw it in a handler to give a model your `message` and `code`; `Session.call` keeps the text of
 * any other error from the model.
 */
export class ToolFailed extends SharedOSError {
  /** A promise that nothing was changed, for which the grant gets back what the call spent. */
  readonly unchanged: boolean;

  constructor(message: string, options?: ErrorOptions & { code?: string; unchanged?: boolean }) {
    super(message, options);
    if (options?.code !== undefined) this.code = options.code;
    this.unchanged = options?.unchanged === true;
  }
}

const KINDS = { Denied, ApprovalRequired, Unavailable, Invalid, ToolFailed };

// Spelt out, since a minifier renames classes.
for (const [value, kind] of Object.entries({ ...KINDS, NoSession, SharedOSError })) {
  Object.defineProperty(kind.prototype, "name", { value, writable: true, configurable: true });
}

/** @internal */
export interface ShownPermission {
  actions: string[];
  resource: string;
  scope?: string;
}

/** @internal */
export interface ShownError {
  kind: keyof typeof KINDS;
  message: string;
  text: string;
  code: string | null;
  rule: string | null;
  needs: ShownPermission[];
  requestId: string | null;
}

/** @internal */
export function readPermissions(shown: ShownPermission[]): Permission[] {
  return shown.map(({ actions, resource, scope }) => ({
    actions,
    resource,
    exact: scope !== "descendants",
  }));
}

/** @internal */
export function readError(shown: ShownError, cause?: unknown): SharedOSError {
  const error = new KINDS[shown.kind](shown.message, cause === undefined ? {} : { cause });
  error.text = shown.text;
  error.needs = readPermissions(shown.needs);
  if (shown.code !== null) error.code = shown.code;
  if (shown.rule !== null) error.rule = shown.rule;
  if (shown.requestId !== null) error.requestId = shown.requestId;
  return error;
}

/** @internal Anything can be thrown, even a value that throws when it is read. */
export function describe(thrown: unknown): string {
  try {
    return String(thrown).toWellFormed();
  } catch {
    return "a value that cannot be shown";
  }
}
