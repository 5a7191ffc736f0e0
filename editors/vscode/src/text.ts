// Recorded text and log text must stay text wherever VS Code shows it.

/** One line, with control and direction characters as escapes. */
export function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0);
    const hex = code.toString(16);
    const named = { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character];
    return named ?? (code < 256 ? `\\x${hex.padStart(2, "0")}` : `\\u${hex.padStart(4, "0")}`);
  });
}

/** For notifications and a view's message, where [text](command:...) would be a live link. */
export function withoutLinks(text: string): string {
  return visible(text).replaceAll("](", "] (");
}
