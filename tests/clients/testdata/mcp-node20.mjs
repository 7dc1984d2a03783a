// The conformance suite imports fs.globSync, which Node 20 lacks and no scenario uses.
import { register } from 'node:module';
const source = (text) => 'data:text/javascript,' + encodeURIComponent(text);
const fs = source(`export * from 'node:fs'; export const globSync = undefined;`);
register(source(`export const resolve = (name, context, next) =>
  next(name === 'fs' && context.parentURL.includes('/conformance/dist/') ? ${JSON.stringify(fs)} : name);`));
