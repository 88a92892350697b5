// Declares what Vite adds to imports, such as `?raw` and images.
/// <reference types="vite/client" />
