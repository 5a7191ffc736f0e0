// Runs Perfetto's trace processor, a web worker in WebAssembly: RPC requests in, replies out.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const directory = process.argv[2];
const read = (name) => fs.readFileSync(path.join(directory, path.basename(name)));

class XMLHttpRequest {
  open(_method, url) {
    this.response = read(url);
  }
  send() {}
}

const worker = {
  ...{ XMLHttpRequest, TextDecoder, URL, Uint8Array, crypto, performance, setTimeout },
  WorkerGlobalScope: Object,
  console: { log() {}, warn() {}, error: console.error },
  location: { href: "file:///engine_bundle.js" },
};
worker.self = worker;
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

const replies = [];
const port = { postMessage: (bytes) => replies.push(bytes) };
worker.onmessage({ data: port });
setImmediate(() => {
  port.onmessage({ data: fs.readFileSync(0) });
  process.stdout.write(Buffer.concat(replies));
});
