// A record has its file as the compiler saw it, maybe in another directory or on another machine.

function commonTail(one: string, other: string): number {
  const [first, second] = [one.split("/").reverse(), other.split("/").reverse()];
  const differs = first.findIndex((part, index) => part !== second[index]);
  return differs < 0 ? first.length : differs;
}

/** The candidates whose paths end most like the recorded one. */
export function bestMatches(recorded: string, candidates: string[]): string[] {
  const best = Math.max(1, ...candidates.map((candidate) => commonTail(recorded, candidate)));
  return candidates.filter((candidate) => commonTail(recorded, candidate) === best).sort();
}
