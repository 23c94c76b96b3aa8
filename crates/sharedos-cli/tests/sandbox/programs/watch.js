// Prints each event of the folder `src` and of the file `src/app.js`, as a bundler would watch them.
const fs = require("node:fs");

fs.watch("src", (kind, name) => console.log("folder", kind, name));
fs.watch("src/app.js", () => console.log("file", fs.readFileSync("src/app.js", "utf8")));
fs.statSync("src/old.js");
console.log("watching");
