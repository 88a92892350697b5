// Before version 8, Vite needs this to build any worker of the app's that has a dynamic import in it.
export default { worker: { format: 'es' } };
