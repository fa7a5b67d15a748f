// Writes the API's messages as TypeScript, into node_modules/carina-proto of the present folder. The argument is the
// folder of the .proto files.

import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";

const OUT = "node_modules/carina-proto";
// Only types and readers of JSON, with the names that the .proto files have.
const OPTIONS = [
  "outputEncodeMethods=false",
  "outputPartialMethods=false",
  "outputJsonMethods=from-only",
  "outputServices=none",
  "snakeToCamel=false",
  "stringEnums=true",
  "enumsAsLiterals=true",
  "useDate=string",
];

mkdirSync(OUT, { recursive: true });
execFileSync(
  process.env.PROTOC ?? "protoc",
  [
    "--plugin=node_modules/.bin/protoc-gen-ts_proto",
    `--ts_proto_out=${OPTIONS.join(",")}:${OUT}`,
    `--proto_path=${process.argv[2]}`,
    "carina/v1/compiler.proto",
    "carina/v1/verdicts.proto",
  ],
  { stdio: "inherit" },
);
