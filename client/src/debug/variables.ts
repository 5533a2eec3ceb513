// A launch's environment variables. `null` unsets one.

export type Variables = Record<string, string | null>;

/**
 * The later wins. Windows ignores the case of names, and debugpy there refuses a launch that spells
 * one in two ways, so they become upper case, as Python has them.
 */
export function merged(all: (Variables | undefined)[], platform = process.platform): Variables {
  const spelt = (name: string) => (platform === "win32" ? name.toUpperCase() : name);
  const entries = all.flatMap((each) => Object.entries(each ?? {}));
  return Object.fromEntries(entries.map(([name, value]) => [spelt(name), value]));
}
