// The messages of carina.v1, which generate.js makes from the .proto files. Those say what each field means.

import type { CompileOptions } from "carina-proto/carina/v1/options";

export {
  CompileResponse,
  EstimateResponse,
  GetJobResponse,
  GetStatusResponse,
  ListJobsResponse,
  ListTargetsResponse,
  UploadModelResponse,
  type Job,
  type Progress,
} from "carina-proto/carina/v1/compiler";
export { CompileOptions, type ConfigFile } from "carina-proto/carina/v1/options";
export type { InspectedTensor, Layer, OperatorNote, Report } from "carina-proto/carina/v1/report";
export { Comparison, type LayerChange } from "carina-proto/carina/v1/verdicts";

/** In a request, a field that is left out has its default. */
export type Options = Partial<CompileOptions>;
