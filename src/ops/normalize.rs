//! Softmax and the norms: as one operation that goes row by row, or as several passes.

use super::arguments::{axes_of, float_or, require_float};
use super::reduce::reducing;
use super::rows::{Rows, in_memory_order};
use crate::backend::Backend;
use crate::codes::{DType, Function, Normalization, Reduction};
use crate::engine::{Device, Engine};
use crate::ensure;
use crate::error::{INVALID, Number, Result};
use crate::layout::{fold_all, inverse, pick};
use crate::lowering::is_normalized_in_passes;
use crate::op::{Argument, Dims, Map, Normalize, Op, Operand};
use crate::tensor::Tensor;

/// The arguments of softmax, whose `bias` is its mask, and of the norms.
pub struct NormalizeOptions<'a> {
    pub axes: &'a [i64],
    pub scale: Option<&'a Tensor>,
    /// Stands in for `scale` where there is no tensor.
    pub factor: f32,
    pub bias: Option<&'a Tensor>,
    pub epsilon: f64,
}

pub fn normalize(engine: &mut Engine, kind: Normalization, x: &Tensor, options: &NormalizeOptions) -> Result<Tensor> {
    require_float("x", x)?;
    let epsilon = check_epsilon(options.epsilon)?;
    let axes = in_memory_order(x, &axes_of("axis", options.axes, &x.shape)?);
    let bias_name = if kind == Normalization::Softmax { "mask" } else { "bias" };
    let scale = float_or("scale", options.scale, options.factor, &x.shape)?;
    let bias = float_or(bias_name, options.bias, 0.0, &x.shape)?;

    if suits_passes(x, &axes) && engine.check_size(&x.shape, DType::F32).is_ok() {
        return in_passes(engine, x, &axes, [scale, bias], &|passes, x| match kind {
            Normalization::Softmax => passes.softmax(x),
            Normalization::Layer => passes.layer_norm(&x, epsilon),
            Normalization::Rms => passes.norm(&x, None, epsilon),
        });
    }

    let rows = Rows::new(&x.shape, &axes);
    let mut in_rows = |name, tensor: Option<&Tensor>, constant| {
        tensor.map_or(Ok(constant), |tensor| rows.operand(engine, &tensor.broadcast(name, &x.shape)?))
    };
    let mut inputs = [
        in_rows("x", Some(x), x.operand())?,
        in_rows("scale", options.scale, scale)?,
        in_rows(bias_name, options.bias, bias)?,
    ];
    let shape = rows.fold(&mut inputs);
    let [input, scale, bias] = inputs;
    let op = Op::Normalize(Normalize { shape, kind, x: input, scale, bias, epsilon });
    Ok(rows.restore(&engine.run(op, &rows.shape, x.dtype)?))
}

fn check_epsilon(epsilon: f64) -> Result<f32> {
    ensure!(epsilon as f32 >= 0.0, INVALID, "epsilon is {}, but must not be negative", Number(epsilon));
    Ok(epsilon as f32)
}

pub fn log_softmax(engine: &mut Engine, x: &Tensor, axis: i64) -> Result<Tensor> {
    in_plain_passes(engine, x, &[axis], &|passes, x| passes.log_softmax(&x))
}

/// `x / max(norm, epsilon)`, where `kind` is the reduction that gives the norm.
pub fn unit_length(engine: &mut Engine, x: &Tensor, axes: &[i64], kind: Reduction, epsilon: f64) -> Result<Tensor> {
    let epsilon = check_epsilon(epsilon)?;
    in_plain_passes(engine, x, axes, &|passes, x| {
        let norm = passes.reduce(kind, &x).and_then(|norm| passes.at_least(&norm, epsilon))?;
        passes.combine(Function::Div, &x, &norm, x.dtype)
    })
}

type Body<'a> = &'a dyn Fn(&mut Passes, Tensor) -> Result<Tensor>;

/// For an operation that has no other form, and no scale or bias.
fn in_plain_passes(engine: &mut Engine, x: &Tensor, axes: &[i64], body: Body) -> Result<Tensor> {
    require_float("x", x)?;
    let axes = in_memory_order(x, &axes_of("axis", axes, &x.shape)?);
    if x.count() == 0 {
        return Ok(x.clone());
    }
    in_passes(engine, x, &axes, [1.0, 0.0].map(|value| Operand::float(value, x.rank())), body)
}

/// The passes go through memory in order, and the result has the layout of `x`.
fn in_passes(
    engine: &mut Engine,
    x: &Tensor,
    axes: &[usize],
    scale_and_bias: [Operand; 2],
    body: Body,
) -> Result<Tensor> {
    let order = in_memory_order(x, &(0..x.rank()).collect::<Dims>());
    let [scale, bias] = scale_and_bias.map(|operand| Operand { strides: pick(&operand.strides, &order), ..operand });
    let (x, places) = (x.permuted(&order), inverse(&order));
    let mut passes = Passes { engine, shape: x.shape, axes: pick(&places, axes), scale, bias, dtype: x.dtype };
    Ok(body(&mut passes, x)?.permuted(&places))
}

fn suits_passes(x: &Tensor, axes: &[usize]) -> bool {
    let is_moving = |&axis: &usize| x.shape[axis] > 1 && x.strides[axis] > 0;
    let fastest = (0..x.rank()).filter(is_moving).min_by_key(|&axis| x.strides[axis]);
    let is_strided = fastest.is_some_and(|axis| !axes.contains(&axis));
    let length: usize = pick(&x.shape, axes).iter().product();
    x.count() > 0 && is_normalized_in_passes([x.count() / length, length], is_strided, Device::ROWS_TO_FILL)
}

/// Reductions along `axes`, and elementwise passes. All but the last of them give f32.
struct Passes<'a> {
    engine: &'a mut Engine,
    shape: Dims,
    axes: Dims,
    scale: Operand,
    bias: Operand,
    /// That of the result.
    dtype: DType,
}

fn number(value: f32) -> Argument {
    Argument::Number(value.to_bits())
}

impl Passes<'_> {
    fn softmax(&mut self, mut logits: Tensor) -> Result<Tensor> {
        if !self.is_plain() {
            let mut map = Map::empty(self.shape, DType::F32);
            let x = map.read(&logits.operand());
            self.scale_and_shift(&mut map, x);
            logits = self.run(map, DType::F32)?;
        }
        let [_, exponentials, sum] = self.exponentiate(&logits)?;
        self.combine(Function::Div, &exponentials, &sum, self.dtype)
    }

    /// The top is taken away first, since adding a small logarithm to a large top would lose its digits.
    fn log_softmax(&mut self, logits: &Tensor) -> Result<Tensor> {
        let [top, _, sum] = self.exponentiate(logits)?;
        let log = self.run(Map::new(sum.shape, Function::Log, DType::F32, &[sum.operand()]), DType::F32)?;
        let mut map = Map::new(self.shape, Function::Sub, DType::F32, &[logits.operand(), self.over_rows(&top)?]);
        let log = map.read(&self.over_rows(&log)?);
        map.apply(Function::Sub, &[Argument::Step(0), log]);
        self.run(map, self.dtype)
    }

    /// The top of each row, the exponentials relative to that, and their sums.
    fn exponentiate(&mut self, logits: &Tensor) -> Result<[Tensor; 3]> {
        // With a finite top, a row of -Infinity gives zeros. Any other row has a sum of at least 1.
        let top = self.reduce(Reduction::Max, logits).and_then(|top| self.at_least(&top, f32::MIN))?;
        let exponentials = self.combine(Function::ExpBelow, logits, &top, DType::F32)?;
        let sum = self.reduce(Reduction::Sum, &exponentials).and_then(|sum| self.at_least(&sum, 1.0))?;
        Ok([top, exponentials, sum])
    }

    /// A sum in f32 gives only a rough mean of a row that lies far from zero. The mean of what is left corrects it.
    fn layer_norm(&mut self, x: &Tensor, epsilon: f32) -> Result<Tensor> {
        let rough_mean = self.reduce(Reduction::Mean, x)?;
        let centred = self.combine(Function::Sub, x, &rough_mean, DType::F32)?;
        let residual = self.reduce(Reduction::Mean, &centred)?;
        self.norm(&centred, Some(&residual), epsilon)
    }

    /// Takes away `mean`, which is small beside the spread of its row, and divides by the deviation from it.
    fn norm(&mut self, x: &Tensor, mean: Option<&Tensor>, epsilon: f32) -> Result<Tensor> {
        let deviation = self.deviation(x, mean, epsilon)?;
        let mut map = Map::empty(self.shape, DType::F32);
        let mut value = map.read(&x.operand());
        if let Some(mean) = mean {
            let mean = map.read(&self.over_rows(mean)?);
            value = map.apply(Function::Sub, &[value, mean]);
        }
        let deviation = map.read(&self.over_rows(&deviation)?);
        value = map.apply(Function::Div, &[value, deviation]);
        if !self.is_plain() {
            self.scale_and_shift(&mut map, value);
        }
        self.run(map, self.dtype)
    }

    fn deviation(&mut self, x: &Tensor, mean: Option<&Tensor>, epsilon: f32) -> Result<Tensor> {
        let squares = self.reduce(Reduction::SumSquare, x)?;
        let mut map = Map::empty(squares.shape, DType::F32);
        let (sum, length) = (map.read(&squares.operand()), (x.count() / squares.count()) as f32);
        let mut variance = map.apply(Function::Mul, &[sum, number(1.0 / length)]);
        if let Some(mean) = mean {
            let mean = map.read(&mean.operand());
            let square = map.apply(Function::Mul, &[mean, mean]);
            let difference = map.apply(Function::Sub, &[variance, square]);
            variance = map.apply(Function::Maximum, &[difference, number(0.0)]);
        }
        let padded = map.apply(Function::Add, &[variance, number(epsilon)]);
        map.apply(Function::Sqrt, &[padded]);
        self.run(map, DType::F32)
    }

    fn is_plain(&self) -> bool {
        [self.scale.source, self.bias.source] == [1.0, 0.0].map(|value| Operand::float(value, 0).source)
    }

    fn scale_and_shift(&self, map: &mut Map, x: Argument) {
        let arguments = [x, map.read(&self.scale), map.read(&self.bias)];
        map.apply(Function::ScaleAndShift, &arguments);
    }

    /// One value for each row. The reduced axes are kept, so that it broadcasts over its row.
    fn reduce(&mut self, kind: Reduction, x: &Tensor) -> Result<Tensor> {
        let mut shape = self.shape;
        self.axes.iter().for_each(|&axis| shape[axis] = 1);
        let op = reducing(self.engine, kind, x, &self.axes)?;
        self.engine.run(op, &shape, DType::F32)
    }

    #[inline(never)]
    fn at_least(&mut self, x: &Tensor, least: f32) -> Result<Tensor> {
        let operands = [x.operand(), Operand::float(least, x.rank())];
        self.run(Map::new(x.shape, Function::Maximum, DType::F32, &operands), DType::F32)
    }

    #[inline(never)]
    fn over_rows(&self, of_row: &Tensor) -> Result<Operand> {
        Ok(of_row.broadcast("x", &self.shape)?.operand())
    }

    /// Applies `function` to each element and its row's value.
    fn combine(&mut self, function: Function, x: &Tensor, of_row: &Tensor, dtype: DType) -> Result<Tensor> {
        self.run(Map::new(self.shape, function, DType::F32, &[x.operand(), self.over_rows(of_row)?]), dtype)
    }

    fn run(&mut self, mut map: Map, dtype: DType) -> Result<Tensor> {
        let shape = map.shape;
        map.shape = fold_all(&shape, &mut map.inputs);
        self.engine.run(Op::Map(map), &shape, dtype)
    }
}
