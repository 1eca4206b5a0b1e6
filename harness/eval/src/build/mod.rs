//! Compiles a candidate into a shared library, once for each set of sources, flags and compiler.

pub(crate) mod headers;
mod toolchain;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use lanebench_catalog::Definition;
use lanebench_model::Cpu;
use lanebench_ops::{NativeLibrary, Unsupported};
use lanebench_run::{ErrorClass, Failure};
use lanebench_session::files::sha256;
use serde::{Deserialize, Serialize};

use self::headers::{BINDING, CONTRACT};
use self::toolchain::Toolchain;
use crate::candidate::{Candidate, Language, regex};
use crate::convention::{Convention, Entry};

const LIBRARY: &str = "lanebench_candidate.so";
const OUTCOME: &str = "lanebench_outcome.json";

/// A compiled candidate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Built {
    /// The shared library.
    pub library: PathBuf,
    /// The compiler, as the first line of its `--version`.
    pub compiler: String,
    /// Symbols through which it hands its work to a library, and so earns no speed of its own.
    pub delegates_to: Vec<String>,
    pub(crate) entry: Entry,
}

/// Compiles candidates for one machine.
pub struct Compiler {
    toolchain: Toolchain,
    libraries: Vec<NativeLibrary>,
    cache: PathBuf,
}

/// All that decides what a compilation gives.
#[derive(Serialize)]
struct Recipe {
    files: BTreeMap<String, String>,
    /// The files to compile.
    units: Vec<String>,
    compile_flags: Vec<String>,
    link_flags: Vec<String>,
    compilers: Vec<String>,
    /// What `native` means today.
    cpu: &'static [&'static str],
}

impl Compiler {
    /// For the core `cross`, or else this machine. Candidates may depend on `libraries`. Results are kept in `cache`.
    pub fn new(cross: Option<Cpu>, libraries: Vec<NativeLibrary>, cache: PathBuf) -> Self {
        Self { toolchain: Toolchain::new(cross), libraries, cache }
    }

    /// The failure's class is `configuration` for what is unsupported, and `backend` for a compiler's error.
    pub fn build(&self, candidate: &Candidate, definition: &Definition) -> Result<Built, Failure> {
        let unsupported = |reason: Unsupported| Failure::new(ErrorClass::Configuration, reason);
        let entry = Entry::of(candidate, definition).map_err(unsupported)?;
        let additions = headers::additions(&entry, definition).map_err(unsupported)?;
        let mut recipe =
            self.recipe(candidate, entry.convention).map_err(|reason| unsupported(Unsupported(reason)))?;
        recipe
            .files
            .entry(format!("{}.h", definition.op_type))
            .or_insert_with(|| format!("#include \"{CONTRACT}\"\n"));
        recipe.files.insert(CONTRACT.into(), additions.header);
        if let Some(binding) = additions.binding {
            recipe.files.insert(BINDING.into(), binding);
            recipe.units.push(BINDING.into());
        }

        let key = sha256(&serde_json::to_vec(&recipe).expect("a recipe is plain data"));
        let folder = self.cache.join(&key[..32]);
        let storage = |error| Failure::new(ErrorClass::Storage, format!("{}: {error}", folder.display()));
        let delegates_to = self.compile_once(&recipe, &folder).map_err(storage)?.map_err(|complaint| {
            Failure::new(
                ErrorClass::Backend,
                format!("{} did not compile with {}:\n{complaint}", candidate.name, recipe.compilers[0]),
            )
        })?;
        let library = std::path::absolute(folder.join(LIBRARY)).map_err(storage)?;
        let entry = Entry { symbol: additions.symbol, ..entry };
        Ok(Built { library, compiler: recipe.compilers.swap_remove(0), delegates_to, entry })
    }

    fn recipe(&self, candidate: &Candidate, convention: Convention) -> Result<Recipe, String> {
        let file = &candidate.entry_file;
        // A record's entry may be in a header.
        let language = Language::of(file).unwrap_or(Language::Cpp);
        let is_rust = language == Language::Rust;
        if is_rust && matches!(convention, Convention::Ncnn | Convention::LoopStruct) {
            return Err(format!(
                "{file} uses a contract that is only for C and C++; export the `armbench_entry_` symbol"
            ));
        }
        // The other files of a Rust candidate, or of a bare one, are reached from its entry file.
        let is_unit = |path: &&String| {
            if is_rust || candidate.tune { *path == file } else { Language::of(path).is_some() }
        };
        let languages = [language]
            .into_iter()
            .chain((!is_rust).then_some([Language::C, Language::Cpp]).into_iter().flatten());
        let mut recipe = Recipe {
            files: candidate.sources.clone(),
            units: candidate.sources.keys().filter(is_unit).cloned().collect(),
            compile_flags: self.toolchain.flags(language, candidate.tune)?,
            link_flags: Vec::new(),
            compilers: languages
                .map(|language| Ok(self.toolchain.compiler(language)?.version.clone()))
                .collect::<Result<_, String>>()?,
            cpu: lanebench_ops::cpu::features().map_err(|error| error.0)?,
        };
        // A compiler warns when two flags name different CPUs.
        let names_cpu = |flag: &String| flag.starts_with("-march=") || flag.starts_with("-mcpu=");
        if candidate.compile_flags.iter().any(names_cpu) {
            recipe.compile_flags.retain(|flag| !names_cpu(flag));
        }
        let needed =
            candidate.dependencies.iter().map(|name| if name.starts_with("ncnn") { "ncnn" } else { name });
        for name in BTreeSet::from_iter(needed.chain((convention == Convention::Ncnn).then_some("ncnn"))) {
            match self.libraries.iter().find(|library| library.name == name) {
                Some(library) if !library.archive.exists() => {
                    return Err(format!(
                        "{} is gone; to depend on {name}, run lanebench from a checkout",
                        library.archive.display()
                    ));
                }
                Some(library) => {
                    recipe
                        .compile_flags
                        .extend(library.includes.iter().map(|folder| format!("-I{}", folder.display())));
                    recipe.compile_flags.extend(library.flags.iter().cloned());
                    recipe.link_flags.extend([library.archive.display().to_string(), "-pthread".into()]);
                }
                None if name == "openmp" => recipe.link_flags.push("-fopenmp".into()),
                None => {
                    return Err(format!(
                        "it depends on `{name}`, which this build of lanebench does not have"
                    ));
                }
            }
        }
        recipe.compile_flags.extend(candidate.compile_flags.iter().cloned());
        recipe.link_flags.extend(candidate.link_flags.iter().cloned());
        Ok(recipe)
    }

    /// The inner result is the compiler's. A failure is not kept, since it may be the machine's and not the source's.
    fn compile_once(&self, recipe: &Recipe, folder: &Path) -> std::io::Result<Result<Vec<String>, String>> {
        if let Some(kept) =
            fs::read(folder.join(OUTCOME)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok())
        {
            return Ok(Ok(kept));
        }
        fs::create_dir_all(&self.cache)?;
        let scratch = tempfile::tempdir_in(&self.cache)?;
        let outcome = self.compile(recipe, scratch.path());
        if let Ok(delegates) = &outcome {
            fs::write(scratch.path().join(OUTCOME), serde_json::to_vec(delegates)?)?;
            // An identical candidate may have got there first.
            fs::rename(scratch.path(), folder)
                .or_else(|error| if folder.join(OUTCOME).exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(outcome)
    }

    fn compile(&self, recipe: &Recipe, folder: &Path) -> Result<Vec<String>, String> {
        for (name, text) in &recipe.files {
            let path = folder.join(name);
            let written =
                fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
            written.map_err(|error| format!("{name}: {error}"))?;
        }
        let (compile_flags, link_flags) =
            (recipe.compile_flags.iter().map(String::as_str), recipe.link_flags.iter().map(String::as_str));
        let (mut objects, mut own_objects) = (Vec::new(), Vec::new());
        for (index, unit) in recipe.units.iter().enumerate() {
            // `./` keeps a name such as `-o.c` from being a flag.
            let (source, object) = (format!("./{unit}"), format!("lanebench_{index}.o"));
            let language = Language::of(unit).expect("units are chosen by their language");
            let compiler = self.toolchain.compiler(language)?;
            if language == Language::Rust {
                compiler.run(folder, compile_flags.chain(link_flags).chain([&source, "-o", LIBRARY]))?;
                return self.delegates(folder, &[LIBRARY.into()]);
            }
            let is_assembly = unit.to_lowercase().ends_with(".s");
            let kind = if is_assembly {
                "assembler-with-cpp"
            } else if language == Language::C {
                "c"
            } else {
                "c++"
            };
            let suits = |flag: &&str| {
                !flag.starts_with("-std=") || flag.contains("++") == (language == Language::Cpp)
            };
            compiler.run(
                folder,
                compile_flags.clone().filter(suits).chain(["-x", kind, "-c", &source, "-o", &object]),
            )?;
            own_objects.extend((unit != BINDING).then(|| object.clone()));
            objects.push(object);
        }
        let strict =
            if cfg!(target_os = "linux") { &["-Wl,--no-undefined", "-Wl,-Bsymbolic"][..] } else { &[] };
        let inputs = objects.iter().map(String::as_str).chain(link_flags).chain(strict.iter().copied());
        // Linking with fast maths adds start-up code that flushes subnormals in the whole process. No kernel asked for that.
        let is_ofast = recipe.compile_flags.iter().chain(&recipe.link_flags).any(|flag| flag == "-Ofast");
        let inputs = inputs
            .chain(["-fno-fast-math", "-fno-unsafe-math-optimizations"])
            .chain(is_ofast.then_some("-O3"));
        self.toolchain
            .compiler(Language::Cpp)?
            .run(folder, compile_flags.chain(["-shared", "-o", LIBRARY]).chain(inputs))?;
        self.delegates(folder, &own_objects)
    }

    /// Layers of a baseline library, other numerical libraries, and the means to load one.
    fn delegates(&self, folder: &Path, files: &[String]) -> Result<Vec<String>, String> {
        let pattern = r"\b_?(ncnn::(create_layer|Convolution|Deconvolution|Gemm|InnerProduct|Pooling)\w*|(ggml|cblas|dnnl|xnn|kai)_\w+|[sd]gem[mv]_|dlopen)\b";
        let symbols = self.toolchain.undefined_symbols(folder, files)?;
        let found =
            BTreeSet::from_iter(regex(pattern).captures_iter(&symbols).map(|found| found[1].to_owned()));
        Ok(found.into_iter().collect())
    }
}
