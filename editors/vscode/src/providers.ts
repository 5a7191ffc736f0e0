// Makes links of times and order numbers, in log files and in the terminal.

import * as vscode from "vscode";
import { findLinks, type Query } from "./links";

const TOOLTIP = "Go to this record";

type DocumentLink = vscode.DocumentLink & { query: Query };
type TerminalLink = vscode.TerminalLink & { query: Query };

/** A command URI is percent-decoded more than once, so its argument has no character to decode. */
function commandUri(query: Query): vscode.Uri {
  const packed = Buffer.from(JSON.stringify(query)).toString("base64url");
  return vscode.Uri.from({
    scheme: "command",
    path: "flightrec.followLink",
    query: `["${packed}"]`,
  });
}

/** Any document can hold a command URI, so what it carries is checked. */
export function unpackQuery(packed: string): Query {
  const { verb, operand } = JSON.parse(
    Buffer.from(packed, "base64url").toString(),
  ) as Partial<Query>;
  return { verb: verb === "wallclock" ? verb : "goto", operand: String(operand) };
}

export function registerLinks(
  logFilePattern: string,
  orderPattern: RegExp | undefined,
  follow: (query: Query) => Promise<void>,
): vscode.Disposable {
  const inDocuments: vscode.DocumentLinkProvider<DocumentLink> = {
    provideDocumentLinks: (document) =>
      document
        .getText()
        .split(/\r?\n/)
        .flatMap((text, line) =>
          findLinks(text, orderPattern).map(({ start, end, query }) => {
            const link = new vscode.DocumentLink(new vscode.Range(line, start, line, end));
            return Object.assign(link, { tooltip: TOOLTIP, query });
          }),
        ),
    resolveDocumentLink: (link) => Object.assign(link, { target: commandUri(link.query) }),
  };
  const inTerminals: vscode.TerminalLinkProvider<TerminalLink> = {
    provideTerminalLinks: ({ line }) =>
      findLinks(line, orderPattern).map(({ start, end, query }) =>
        Object.assign(new vscode.TerminalLink(start, end - start, TOOLTIP), { query }),
      ),
    handleTerminalLink: (link) => follow(link.query),
  };
  return vscode.Disposable.from(
    vscode.languages.registerDocumentLinkProvider({ pattern: logFilePattern }, inDocuments),
    vscode.window.registerTerminalLinkProvider(inTerminals),
  );
}
