/** What differs between the versions of the app that deploys put in place of each other. */
export interface Release {
  /** Runs on holdhook 0.1.0, which has no `formerly` and no alerts. */
  old?: boolean;
  /** How often Stripe's source, its handlers and their destination have been renamed. */
  renames: number;
  /** Has a second handler for Shopify's events. */
  audits: boolean;
  /** The handler of Standard Webhooks takes memos as well as notes. */
  takesMemos: boolean;
}

export const FIRST_RELEASE: Release = { renames: 0, audits: false, takesMemos: false };

export const nameAfter = (renames: number, name: string) => (renames === 0 ? name : `${name}-${renames}`);

export const firstNameOf = (name: string) => name.replace(/-\d+$/, "");

export const formerlyAfter = (renames: number, name: string) =>
  renames === 0 ? {} : { formerly: nameAfter(renames - 1, name) };
