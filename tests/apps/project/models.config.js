// Has Vite build the app of the front ends, under a name that the test knows.
export default {
  base: '/models/',
  build: { outDir: 'models', rollupOptions: { input: 'src/models.js', output: { entryFileNames: 'models.js' } } },
};
