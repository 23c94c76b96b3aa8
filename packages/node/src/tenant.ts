/** One tenant, as its owner administers it. */

import { inspect } from "node:util";
import { drive } from "./driver.js";
import { write } from "./json.js";
import type { Kernel } from "./kernel.js";
import { checked, type NativeTenant } from "./native.js";
import { expectObject, table } from "./options.js";
import { type Event, type Grant, type Request, read, readAll } from "./records.js";
import { Session, type SessionOptions } from "./session.js";
import type { Amount, Bounds, Duration, Words } from "./terms.js";
import { stepper } from "./waking.js";

/** A person's yes. */
export interface Approval {
  /** Who says so, for the record. Check first that they may. */
  by: string;
  /** Allows such calls for this long, and not just the one. */
  for?: Duration | undefined;
  /** How much they may spend in that time, if they spend any. */
  amount?: Amount | undefined;
}

/** A person's no. */
export interface Rejection {
  /** Who says so. The default is the owner. */
  by?: string | undefined;
  /** What the agent is told. */
  reason?: string | undefined;
}

/** Which events are wanted. */
export interface EventFilter {
  actor?: string | undefined;
  session?: string | undefined;
  tool?: string | undefined;
  outcome?: Event["outcome"] | undefined;
  /** A time, or a length of time before now such as `"2h"`. */
  since?: Date | Duration | undefined;
  until?: Date | Duration | undefined;
  /** 10,000 by default. */
  limit?: number | undefined;
}

/** One customer's grants, requests and record. `Kernel.tenant` gives it. */
export class Tenant {
  readonly kernel: Kernel;
  readonly id: string;
  readonly owner: string;
  readonly #native: NativeTenant;

  /** @internal */
  constructor(kernel: Kernel, native: NativeTenant, id: string, owner: string) {
    this.kernel = kernel;
    this.id = id;
    this.owner = owner;
    this.#native = native;
  }

  /**
   * One conversation of one agent.
   *
   * @param actor Who acts, such as `agent:desk`.
   * @param id The conversation, such as a ticket. Sessions of one actor and id share their labels.
   */
  session(actor: string, id: string, options: SessionOptions = {}): Session {
    const given = { ...expectObject(options, "the options"), actor, id };
    const written = write(table(given));
    const native = checked(() => this.#native.session(written));
    return new Session(this, native, given);
  }

  /**
   * Lets `to` do `actions` to `resources` and all below them.
   *
   * A grant is known by its meaning, so asking for the same one again adds no second budget, and does
   * not bring back one that has ended. A new `id` issues it anew.
   */
  async grant(
    to: string,
    actions: Words,
    resources: Words,
    bounds: Bounds & { id?: string | undefined } = {},
  ): Promise<Grant> {
    return read(await this.#start("grant", bounds, { to, actions, resources }));
  }

  /** The grants that have not ended, oldest first, or with `all` every one. */
  async grants(options: { all?: boolean | undefined } = {}): Promise<Grant[]> {
    return readAll(await this.#start("grants", options));
  }

  /** Ends a grant and all that was delegated from it. Gives false if it was revoked already. */
  async revoke(grant: Grant | string): Promise<boolean> {
    return (await this.#start("revoke", { id: idOf(grant) })) as boolean;
  }

  /** The requests that wait for an answer, oldest first. */
  async requests(): Promise<Request[]> {
    return readAll(await this.#start("requests", {}));
  }

  /** Allows the very call that was asked about, once and within an hour. */
  async approve(request: Request | string, approval: Approval): Promise<Grant> {
    return read(await this.#start("approve", approval ?? {}, { id: idOf(request) }));
  }

  /** Turns a request down. The agent cannot ask again for an hour. */
  async reject(request: Request | string, rejection: Rejection = {}): Promise<void> {
    await this.#start("reject", rejection, { id: idOf(request) });
  }

  /** The latest events that pass the filter, oldest first. */
  async events(filter: EventFilter = {}): Promise<Event[]> {
    return readAll(await this.#start("events", filter));
  }

  #start(method: string, options: object, fixed?: object): Promise<unknown> {
    const input = write(table({ ...expectObject(options, "the options"), ...fixed }));
    return drive(() => this.#native.start(stepper, method, input), this.kernel.ports);
  }

  /** @internal */
  [inspect.custom](): string {
    return `[Tenant ${this.id} of ${this.owner}]`;
  }
}

function idOf(record: Grant | Request | string): string {
  return typeof record === "string" ? record : record?.id;
}
