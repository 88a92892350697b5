//! Cumulative sums. A team takes a span, and each member a short run of it, which it reads twice: for its total, and
//! then to add it up from the total of the runs before it.

use cubecl::prelude::*;
use webgemm_abi::codes::{SCAN_SPAN, ScanOutput};
use webgemm_abi::kernels::SCAN_RUN;

use crate::arguments::Scan;
use crate::grid::workgroup;
use crate::lanes::{U4, add_bits};
use crate::team::Exchange;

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
        total = add_bits(total, x.read(U4::new(start + column * x.step())).extract(0usize), domain);
    }
    let mut sum =
        args.carried().read(U4::new(args.carried().offset() + number * args.carried().step())).extract(0usize);
    let mut exchange = Exchange::new(UNIT_POS_X, args.scratch(), false);
    for round in 0..team.size_shift() {
        let other = exchange.swap(U4::new(total), 1 << round).extract(0usize);
        sum = select(member & (1 << round) == 0, sum, add_bits(sum, other, domain));
        total = add_bits(total, other, domain);
    }

    if args.output().is(ScanOutput::Totals) {
        if member == 0 && span_length > 0 {
            out[number as usize] = total;
        }
        terminate!();
    }
    for step in first..end {
        let column = span_start + select(args.reverse(), span_length - 1 - step, step);
        let next = add_bits(sum, x.read(U4::new(start + column * x.step())).extract(0usize), domain);
        out[(row * args.length() + column) as usize] = select(args.output().is(ScanOutput::Exclusive), sum, next);
        sum = next;
    }
}
