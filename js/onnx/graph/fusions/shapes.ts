// The shape of a reshaped value needs no reshaping, which may be a copy that nothing else reads.
import type { Value } from '../../values/value.js';
import type { Kernel, Step } from '../step.js';
import { type Fusion, known, op, tag } from './patterns.js';

export const SHAPE_OF_RESHAPED: Fusion = {
  roots: ['Shape'],
  pattern: op('Shape', op('Reshape', tag('x'), known('shape'))),
  replace({ steps }) {
    const [reshape, measure] = steps as [Step, Step];
    const kernel = (x: Value, shape: Value) => {
      const withoutElements = x.onHost(x.dims, []);
      return (measure.kernel as Kernel)((reshape.kernel as Kernel)(withoutElements, shape) as Value);
    };
    const attributes = { ...reshape.attributes, ...measure.attributes };
    return [
      {
        ...measure,
        operator: 'ShapeOfReshaped',
        attributes,
        inputs: reshape.inputs,
        hostInputs: reshape.hostInputs,
        kernel,
      },
    ];
  },
};
