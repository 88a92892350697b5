//! Fits the cost model to a GPU's times, and prints the constants. `docs/tuning.md` has the commands.

use super::estimate::{FloatKernel, estimate, fastest, float_variants};
use super::piece::Piece;
use crate::gpu::plan::heuristics::CostModel;
use crate::gpu::plan::profile::{PROFILES, Profile};
use crate::gpu::plan::tests::LARGE;
use crate::op::Product;
use crate::op::fixtures::product;

/// What a dispatch takes beyond its estimate, and the least that a call takes the host, in microseconds.
const LAUNCH: f32 = 3.0;
const HOST: f32 = 11.0;
/// The factors that each constant is tried with, from coarse to fine.
const STEPS: [f32; 3] = [1.5, 1.1, 1.02];

struct Sample {
    op: Product,
    kernel: FloatKernel,
    /// As planned when it was timed.
    splits: usize,
    microseconds: f32,
}

fn piece_of(op: &Product) -> Piece<'_> {
    Piece::all(op, &LARGE).next().expect("a matrix is one piece")
}

impl Sample {
    /// From M, K, N, the variant and its microseconds.
    fn parse(line: &str, timed_under: &Profile) -> Option<Self> {
        let [m, k, n, variant, microseconds] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let op = product([m.parse().ok()?, k.parse().ok()?, n.parse().ok()?]);
        let kernel = float_variants(&LARGE).find(|kernel| kernel.name() == variant)?;
        let piece = piece_of(&op);
        let splits = piece.splits(fastest([kernel].into_iter(), &piece, timed_under).0.blocking);
        Some(Self { op, kernel, splits, microseconds: microseconds.parse().ok()? })
    }

    fn predicted(&self, profile: &Profile) -> f32 {
        HOST.max(LAUNCH + estimate(self.kernel, self.splits, &piece_of(&self.op), profile).1)
    }
}

/// The mean factor by which the estimates are off. Unlike a sum of squares, it heeds a disturbed sample little.
fn error(samples: &[Sample], profile: &Profile) -> f32 {
    let logs = samples.iter().map(|sample| (sample.predicted(profile) / sample.microseconds).ln().abs());
    (logs.sum::<f32>() / samples.len() as f32).exp()
}

/// The constants to fit. The samples have no rounded products, so theirs are left as they are.
fn constants(Profile { core_rate, model, .. }: &mut Profile) -> [&mut f32; 11] {
    let CostModel { shared_read, staging, slab_latency, direct_latency, step_overhead, .. } = model;
    let CostModel { direct_step, direct_row, second_pass, split, partial_words, .. } = model;
    [
        core_rate,
        shared_read,
        staging,
        slab_latency,
        direct_latency,
        step_overhead,
        direct_step,
        direct_row,
        second_pass,
        split,
        partial_words,
    ]
}

/// The profiles that differ from `profile` in one constant, by the factor `step`.
fn neighbours(profile: &Profile, step: f32) -> impl Iterator<Item = Profile> {
    let count = constants(&mut profile.clone()).len();
    (0..count).flat_map(move |index| {
        [step, 1.0 / step].map(|factor| {
            let mut neighbour = profile.clone();
            *constants(&mut neighbour)[index] *= factor;
            neighbour
        })
    })
}

/// Moves one constant at a time, for as long as that helps by a thousandth.
fn fit(samples: &[Sample], start: &Profile) -> Profile {
    let mut best = start.clone();
    for step in STEPS {
        loop {
            let by_error = |a: &Profile, b: &Profile| error(samples, a).total_cmp(&error(samples, b));
            let next = neighbours(&best, step).min_by(by_error).expect("some constants");
            if error(samples, &next) > 0.999 * error(samples, &best) {
                break;
            }
            best = next;
        }
    }
    best
}

#[test]
#[ignore = "it needs a GPU's times"]
fn fit_the_cost_model() {
    let setting = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let start =
        PROFILES.into_iter().find(|profile| profile.name == setting("WEBGEMM_PROFILE")).expect("a profile's name");
    let text = std::fs::read_to_string(setting("WEBGEMM_TIMES")).expect("a file of times");
    let parse = |line| Sample::parse(line, start).unwrap_or_else(|| panic!("'{line}' is not a sample"));
    let samples: Vec<_> = text.lines().map(parse).collect();
    let fitted = fit(&samples, start);
    println!("{fitted:#?}\nOff by {:.3} times, and before by {:.3}.", error(&samples, &fitted), error(&samples, start));
}

#[test]
fn the_fit_recovers_a_slower_gpu() {
    let slower = Profile { core_rate: LARGE.profile.core_rate / 3.0, ..LARGE.profile.clone() };
    let mut samples = Vec::new();
    for (side, kernel) in
        [256, 1024, 4096].into_iter().flat_map(|side| float_variants(&LARGE).map(move |kernel| (side, kernel)))
    {
        let sample = Sample { op: product([side, 1024, side]), kernel, splits: 1, microseconds: 0.0 };
        samples.push(Sample { microseconds: sample.predicted(&slower), ..sample });
    }
    assert!(error(&samples, LARGE.profile) > 2.0);
    assert!(error(&samples, &fit(&samples, LARGE.profile)) < 1.05);
}
