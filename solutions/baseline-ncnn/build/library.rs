//! Compiles ncnn into a cached static archive.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use lanebench_native_cache::{Cache, sha256};

use crate::{WITHOUT_NCNN, headers, source::Source, target::Target};

/// The layers that are timed, slowest to compile first, and then those that they create themselves.
pub const LAYERS: [&str; 21] = [
    "Convolution",
    "Gemm",
    "ConvolutionDepthWise",
    "Convolution1D",
    "Deconvolution",
    "DeconvolutionDepthWise",
    "InnerProduct",
    "Pooling",
    "Padding",
    "Crop",
    "Packing",
    "Cast",
    "Flatten",
    "Quantize",
    "Dequantize",
    "Requantize",
    "ReLU",
    "Clip",
    "Sigmoid",
    "Mish",
    "HardSwish",
];

const CORE: [&str; 9] =
    ["allocator", "blob", "datareader", "expression", "layer", "mat", "modelbin", "option", "paramdict"];

/// The largest sources take most of a gigabyte each to compile.
const MAX_JOBS: usize = 3;

const CACHE_SIZE_SOURCE: &str = "native/cache_size.cpp";

pub struct Library {
    pub folder: PathBuf,
    pub includes: Vec<PathBuf>,
}

impl Library {
    fn at(folder: &Path, source: &Source, target: &Target) -> Self {
        let layers = source.folder.join("layer");
        let includes = vec![folder.join("include"), source.folder.clone(), layers.join(target.arch), layers];
        Self { folder: folder.into(), includes }
    }

    pub fn archive(&self) -> PathBuf {
        self.folder.join("libncnn.a")
    }
}

/// One source file, relative to ncnn's `src`, and the flags that it adds.
type Unit = (String, Vec<&'static str>);

pub fn build(cache: &Cache, source: &Source, target: &Target, compiler: &str) -> Result<Library> {
    let headers = headers::generate(source, target)?;
    let units = units(source, target);
    let flags = target.compiler().try_get_compiler()?.args().to_vec();
    let cache_size = fs::read_to_string(CACHE_SIZE_SOURCE)?;
    let key = sha256(format!("{} {compiler} {flags:?} {units:?} {headers:?} {cache_size}", source.digest));

    let folder = cache.entry(&format!("ncnn-{}-{}", target.triple, &key[..16]), |folder| {
        let library = Library::at(folder, source, target);
        fs::create_dir(&library.includes[0])?;
        for (name, text) in &headers {
            fs::write(library.includes[0].join(name), text)?;
        }
        compile(&library, source, target, &units)
            .with_context(|| format!("{compiler} cannot compile ncnn.\n{WITHOUT_NCNN}\nThe cause"))?;
        // Cargo watches the archive in case it is deleted, and would take a fresh one for a change.
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
        Ok(File::options().write(true).open(library.archive())?.set_modified(long_ago)?)
    })?;
    Ok(Library::at(&folder, source, target))
}

fn units(source: &Source, target: &Target) -> Vec<Unit> {
    let arch = target.arch;
    let mut units = Vec::new();
    for layer in LAYERS.map(str::to_lowercase) {
        units.push((format!("layer/{arch}/{layer}_{arch}.cpp"), target.isa_flags.clone()));
        units.push((format!("layer/{layer}.cpp"), target.isa_flags.clone()));
        let variants = target.variants.iter();
        let variants =
            variants.map(|(isa, flag)| (format!("layer/{arch}/{layer}_{arch}_{isa}.cpp"), vec![*flag]));
        units.extend(variants.filter(|(file, _)| source.folder.join(file).exists()));
    }
    units.extend(CORE.map(|name| (format!("{name}.cpp"), target.isa_flags.clone())));
    // No ISA flags: its static initialisers run before the CPU can be checked.
    units.push(("cpu.cpp".into(), vec!["-Dget_cpu_level2_cache_size=detected_level2_cache_size"]));
    units
}

fn compile(library: &Library, source: &Source, target: &Target, units: &[Unit]) -> Result<()> {
    let scratch = library.folder.join("objects");
    let mut compiler = target.compiler();
    compiler.includes(&library.includes).out_dir(&scratch).cargo_metadata(false);

    let queue = Mutex::new(units.iter());
    let next = || queue.lock().expect("no job panics while it holds the queue").next();
    let job = || -> Result<Vec<PathBuf>> {
        let mut objects = Vec::new();
        while let Some((file, flags)) = next() {
            objects.extend(
                compiler.clone().flags(flags).file(source.folder.join(file)).try_compile_intermediates()?,
            );
        }
        Ok(objects)
    };
    let jobs = env::var("NUM_JOBS")?.parse::<usize>()?.clamp(1, MAX_JOBS);
    let objects = thread::scope(|scope| {
        let jobs: Vec<_> = (0..jobs).map(|_| scope.spawn(job)).collect();
        jobs.into_iter().map(|job| job.join().expect("a compile job panicked")).collect::<Result<Vec<_>>>()
    })?;

    let mut objects = objects.concat();
    objects.sort();
    compiler.objects(objects).file(CACHE_SIZE_SOURCE).try_compile("ncnn")?;
    fs::rename(scratch.join("libncnn.a"), library.archive())?;
    Ok(fs::remove_dir_all(scratch)?)
}
