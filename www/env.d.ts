// Declares what Vite adds to imports, such as `?raw` and images.
/// <reference types="vite/client" />

/** The size of each of onnxruntime-web's builds. scripts/demo.ts measures the files. */
declare const ORT_BUILD_BYTES: Record<keyof typeof import('../bench/libraries/library.ts').ORT_BUILDS, number>;
