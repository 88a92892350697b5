// A client component, which Next.js also imports and renders on the server.
'use client';
import '../src/index.js';

export default function Page() {
  return <p>An app</p>;
}
