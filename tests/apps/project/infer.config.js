// Has Vite build the app of webgemm/onnx, under a name that the test knows.
export default {
  base: '/inferring/',
  build: { outDir: 'inferring', rollupOptions: { input: 'src/infer.js', output: { entryFileNames: 'infer.js' } } },
};
