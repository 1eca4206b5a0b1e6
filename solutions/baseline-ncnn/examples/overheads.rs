//! Prints the share of ncnn's time that is layout conversion, and its scratch memory, for each workload.
//!
//!     cargo run -p lanebench-ncnn --example overheads -- SUITE [ID_PREFIX]

use std::error::Error;
use std::time::Duration;

use lanebench_catalog::Suite;
use lanebench_ncnn::Overheads;
use lanebench_ops::Problem;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let suite = Suite::load(arguments.next().ok_or("usage: overheads SUITE [ID_PREFIX]")?.as_ref())?;
    let prefix = arguments.next().unwrap_or_default();
    println!("workload\tflops\tlayout_share\tworkspace_bytes\tblob_bytes");
    for case in suite.cases.iter().filter(|case| case.id().starts_with(&prefix)) {
        let measure = || -> Result<_, Box<dyn Error>> {
            let problem = Problem::new(case)?;
            Ok((problem.flops(), Overheads::measure(&problem, Duration::from_millis(100))?))
        };
        match measure() {
            Ok((flops, Overheads { layout_share, workspace_bytes, blob_bytes })) => {
                println!("{}\t{flops}\t{layout_share:.3}\t{workspace_bytes}\t{blob_bytes}", case.id());
            }
            Err(error) => eprintln!("{}: {error}", case.id()),
        }
    }
    Ok(())
}
