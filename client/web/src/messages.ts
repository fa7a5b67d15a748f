// The parts of carina.v1 that the dashboard uses. The .proto files say what each field means.

export interface Options {
  board?: string;
  accelerator?: string;
  config_files?: { name: string }[];
  system_config?: string;
  memory_mode?: string;
  arena_cache_size?: number;
  budget_is_advisory?: boolean;
  optimise?: string;
  input_layout?: string;
  output_layout?: string;
  allow_inexact?: boolean;
  cpu_operator_types?: string[];
  disabled_passes?: string[];
  format?: string;
  payload_format?: string;
  separate_io_regions?: boolean;
  tensor_alignment?: number;
  sram_size?: number;
  max_block_dependency?: number;
  force_symmetric_weights?: boolean;
}

export interface Target {
  accelerator: string;
  system_config: string;
  memory_mode: string;
  core_clock_hz: number;
  placement: string;
  sram_budget_bytes?: number;
  sram_size_bytes?: number;
}

export interface Targets {
  accelerators: Target[];
  system_configs: string[];
  memory_modes: string[];
  boards: { name: string; description: string }[];
}

export interface Span {
  start_cycle: number;
  end_cycle: number;
}

export interface Layer extends Span {
  name: string;
  source_type: string;
  operation: string;
  on_npu: boolean;
  output_shape: number[];
  cycles: number;
  mac_utilisation: number;
  bound: string;
  live_sram_bytes: number;
  weight_bytes: number;
  cascade: number;
  stripes: number;
}

export interface Buffer extends Span {
  name: string;
  purpose: string;
  in_sram: boolean;
  offset: number;
  size_bytes: number;
  first_layer: number;
}

export interface OperatorNote {
  index: number;
  type: string;
  name: string;
  reason: string;
  remedy: string;
  cpu_seconds?: number;
}

export interface InferenceTime {
  npu_seconds: number;
  cpu_seconds: number;
  total_seconds: number;
  untimed_operators: number;
}

export interface Progress {
  passes: { name: string; milliseconds: number; changes: string }[];
  diagnostics: { severity: string; pass: string; message: string }[];
}

export interface Report extends Progress {
  note: string;
  target: Target;
  cycles: number;
  latency_seconds: number;
  sram_bytes: number;
  arena_bytes: number;
  flash_bytes: number;
  runtime_arena_bytes?: number;
  missing_kernels: string[];
  source_operators: number;
  cpu_operators: OperatorNote[];
  inexact_operators: OperatorNote[];
  layers: Layer[];
  transfers: (Span & { layer: number; bytes: number })[];
  buffers: Buffer[];
  front: { sram_bytes: number; cycles: number }[];
  advice: { message: string; layer: number }[];
}

export interface Job {
  id: string;
  create_time: string;
  model_name: string;
  model_digest: string;
  labels: Record<string, string>;
  options?: Options;
  target?: Target;
  code: number;
  message: string;
  cache_hit: boolean;
  latency_seconds: number;
  sram_bytes: number;
  total_sram_bytes?: number;
  artifact_bytes: number;
  cpu_operator_count: number;
  missing_kernels: string[];
  has_loop: boolean;
  time?: InferenceTime;
}

export interface CompileEvent {
  queue?: { running: boolean; jobs_ahead: number };
  progress?: Progress;
  job?: Job;
}

export interface LayerChange {
  before: number;
  after: number;
  name: string;
  source_type: string;
  cycles_before: number;
  cycles_after: number;
}

export interface Status {
  version: string;
  tenant: string;
  workers: number;
  running_jobs: number;
  queued_jobs: number;
  max_queued_jobs: number;
  max_model_bytes: number;
  cache_bytes: number;
  max_cache_bytes: number;
  cache_hits: number;
  cache_misses: number;
  uptime_seconds: number;
}
