// The image classifier timm/resnet18.a1_in1k: an image's pixels in, the logits of ImageNet's 1000 classes out.
import { cast, conv2d, div, matmul, maxPool2d, mean, reshape, slice, sub, transpose } from 'webgemm';
import type { Activation, Context, Tensor } from 'webgemm';
import { openSafetensors } from './safetensors.ts';

/** RGBA bytes, as in an ImageData. Any size works; the model was trained at 224 by 224. */
export interface Pixels {
  data: Uint8ClampedArray;
  width: number;
  height: number;
}

export function loadResNet18(ctx: Context, safetensors: ArrayBuffer) {
  const parameter = openSafetensors(safetensors);
  const owned: Tensor[] = [];
  const constant = (data: Float32Array | number[], shape?: number[]) => {
    owned.push(ctx.tensor(data, shape));
    return owned.at(-1)!;
  };

  /** A batch norm only scales and shifts each channel, so it folds into the filter before it, and a bias. */
  function convolution(name: string, norm: string, strides: number, activation?: Activation) {
    const { data, shape } = parameter(`${name}.weight`);
    const of = (part: string) => parameter(`${norm}.${part}`).data;
    const [variances, means] = [of('running_var'), of('running_mean')];
    const gains = of('weight').map((gain, channel) => gain / Math.sqrt(variances[channel]! + 1e-5));
    const shifts = of('bias').map((shift, channel) => shift - means[channel]! * gains[channel]!);
    const taps = data.length / gains.length;
    const scaled = data.map((weight, index) => weight * gains[Math.floor(index / taps)]!);
    const filter = constant(scaled, shape);
    const options = { strides, padding: Math.floor(shape[3]! / 2), bias: constant(shifts), activation };
    return (x: Tensor, c?: Tensor) => conv2d(x, filter, { ...options, c });
  }

  function block(name: string, strides: number) {
    const first = convolution(`${name}.conv1`, `${name}.bn1`, strides, 'relu');
    const second = convolution(`${name}.conv2`, `${name}.bn2`, 1, 'relu');
    const shortcut = strides > 1 && convolution(`${name}.downsample.0`, `${name}.downsample.1`, strides);
    return (x: Tensor) => second(first(x), shortcut ? shortcut(x) : x);
  }

  const colourMean = constant([0.485, 0.456, 0.406].map((value) => 255 * value));
  const colourDeviation = constant([0.229, 0.224, 0.225].map((value) => 255 * value));
  const stem = convolution('conv1', 'bn1', 2, 'relu');
  const blocks = [1, 2, 3, 4].flatMap((n) => [block(`layer${n}.0`, n > 1 ? 2 : 1), block(`layer${n}.1`, 1)]);
  const classifier = ctx.weights({ format: 'dense', layout: 'nk', k: 512, n: 1000, data: parameter('fc.weight').data });
  const bias = constant(parameter('fc.bias').data);

  const network = ctx.compile((rgba: Tensor) => {
    const rgb = cast(slice(rgba, { axis: 3, end: 3 }), 'f32');
    const image = transpose(div(sub(rgb, colourMean), colourDeviation), [0, 3, 1, 2]);
    const features = blocks.reduce(
      (x, apply) => apply(x),
      maxPool2d(stem(image), { window: 3, strides: 2, padding: 1 }),
    );
    return matmul(reshape(mean(features, { axis: [2, 3] }), [512]), classifier, { bias });
  });

  return {
    classify: ({ data, width, height }: Pixels): Tensor =>
      ctx.scope(() => network(ctx.tensor(data, [1, height, width, 4]))),
    dispose: () => [...owned, classifier, network].forEach((value) => value.dispose()),
  };
}
