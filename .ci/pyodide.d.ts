// Pyodide's own scripts, which `gridq export` puts beside the worker.
declare module "*/pyodide.js";
declare module "*/pyodide.asm.js";
