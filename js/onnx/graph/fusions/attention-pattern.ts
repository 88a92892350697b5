// The ways in which exporters spell attention out: two products with a softmax between them.
import { both, either, known, marked, maybe, near, op, type Pattern, tag, when } from './patterns.js';

const scaled = (key: string, inner: Pattern): Pattern =>
  either(op('Mul', inner, known(`${key} factor`)), op('Div', inner, known(`${key} divisor`)), inner);

/** Exporters copy each head of keys or values once for every query head that shares it. */
const heads = (key: string): Pattern =>
  either(
    op('Reshape', op('Expand', op('Unsqueeze', tag(key), near(2)), known(`${key} repeats`)), known(`${key} shape`)),
    tag(key),
  );

const swapsLastTwo = when((name, { producers }) => `${producers.get(name)?.attributes.perm}` === '0,1,3,2');
const keys = either(both(swapsLastTwo, op('Transpose', heads('k'))), tag('transposed k'));
const product = scaled('scores', op('MatMul', scaled('q', tag('q')), scaled('k', keys)));

const filled = (inner: Pattern) =>
  either(op('Where', tag('hidden'), known('fill'), inner), op('Where', tag('shown'), inner, known('fill')));
const masked = (key: string) => (inner: Pattern) => op('Add', inner, tag(key));
const givesFloats = when((name, { producers }) => producers.get(name)?.types[0]!.startsWith('float'));
const cast = (inner: Pattern) => both(givesFloats, op('Cast', inner));

const scores = maybe(cast, maybe(masked('mask'), maybe(masked('bias'), maybe(filled, product))));
const softmax = marked('softmax', op('Softmax', scores));
/** PyTorch gives zeros for a query that sees no key, as the core does. */
const withoutNan = op('Where', op('IsNaN', softmax), near(0), marked('softmax', op('Softmax')));

export const SPELLED_ATTENTION = op('MatMul', maybe(cast, either(withoutNan, softmax)), heads('v'));
