//! Cumulative sums. A team takes a span, and each member a short run of it, which it reads twice: for its total, and
//! then to add it up from the total of the runs before it.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, SCAN_SPAN, ScanOutput};
use webgemm_abi::kernels::SCAN_RUN;

use crate::arguments::Scan;
use crate::choice::Choice;
use crate::grid::workgroup;
use crate::lanes::U4;
use crate::team::Exchange;

/// Of the bits of two numbers of `domain`.
#[cube]
pub fn add(a: u32, b: u32, domain: Choice<DType>) -> u32 {
    select(domain.is(DType::F32), u32::reinterpret(f32::reinterpret(a) + f32::reinterpret(b)), a + b)
}

#[cube]
pub fn scan(args: Scan, out: &mut [u32]) {
    let (team, domain, x) = (args.team(), args.domain(), args.x());
    let (number, member) = (team.number(workgroup(), UNIT_POS_X), team.member(UNIT_POS_X));
    let (row, span_start) = (number / args.spans(), number % args.spans() * comptime!(SCAN_SPAN as u32));
    // A team beyond the last has no work, but must still reach every barrier.
    let span_length =
        select(number < args.teams(), (args.length() - span_start).min(comptime!(SCAN_SPAN as u32)), 0u32);
    let (start, first) = (x.pick(args.rows().locate(row)), member * comptime!(SCAN_RUN as u32));
    let end = span_length.min(first + comptime!(SCAN_RUN as u32));

    let mut total = 0u32;
    for step in first..end {
        let column = span_start + select(args.reverse(), span_length - 1 - step, step);
        total = add(total, x.read(U4::new(start + column * x.step())).extract(0usize), domain);
    }
    let mut sum =
        args.carried().read(U4::new(args.carried().offset() + number * args.carried().step())).extract(0usize);
    let mut exchange = Exchange::new(UNIT_POS_X, args.scratch(), false);
    for round in 0..team.size_shift() {
        let other = exchange.swap(U4::new(total), 1 << round).extract(0usize);
        sum = select(member & (1 << round) == 0, sum, add(sum, other, domain));
        total = add(total, other, domain);
    }

    if args.output().is(ScanOutput::Totals) {
        if member == 0 && span_length > 0 {
            out[number as usize] = total;
        }
        terminate!();
    }
    for step in first..end {
        let column = span_start + select(args.reverse(), span_length - 1 - step, step);
        let next = add(sum, x.read(U4::new(start + column * x.step())).extract(0usize), domain);
        out[(row * args.length() + column) as usize] = select(args.output().is(ScanOutput::Exclusive), sum, next);
        sum = next;
    }
}
