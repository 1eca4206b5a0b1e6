//! The five headers that ncnn's CMake build would generate.

use anyhow::Result;

use crate::{library::LAYERS, source::Source, target::Target};

/// Each header's name and text.
pub fn generate(source: &Source, target: &Target) -> Result<Vec<(&'static str, String)>> {
    let cmake = source.read("CMakeLists.txt")?;
    let every_layer: Vec<&str> = cmake
        .lines()
        .filter_map(|line| line.strip_prefix("ncnn_add_layer(")?.split([' ', ')']).next())
        .collect();
    let type_enum = every_layer.iter().enumerate().map(|(index, name)| format!("{name} = {index},\n"));
    let arch_suffix = format!("_{}", target.arch);
    let registry = source
        .read("layer_registry.h.in")?
        .replace("@layer_registry@", &registry_rows(&every_layer, ""))
        .replace("@layer_registry_arch@", &registry_rows(&every_layer, &arch_suffix));
    Ok(vec![
        ("platform.h", platform(&source.read("platform.h.in")?, source, target)),
        ("ncnn_export.h", "#define NCNN_EXPORT\n".into()),
        ("layer_type_enum.h", type_enum.collect()),
        ("layer_declaration.h", declarations(target.arch)),
        ("layer_registry.h", registry),
    ])
}

fn platform(template: &str, source: &Source, target: &Target) -> String {
    let date: u32 = source.version.rsplit('.').next().and_then(|date| date.parse().ok()).unwrap_or(0);
    let line = |line: &str| match line.strip_prefix("#cmakedefine01 NCNN_") {
        Some(option) => format!("#define NCNN_{option} {}\n", u8::from(target.options.contains(&option))),
        None => line.replace("#cmakedefine", "#define") + "\n",
    };
    let text: String = template.lines().map(line).collect();
    text.replace("@NCNN_VERSION_STRING@", &source.version).replace("@NCNN_VERSION_NUMBER@", &date.to_string())
}

fn declarations(arch: &str) -> String {
    let declare = |class: &&str| {
        let file = class.to_lowercase();
        format!(
            "#include \"layer/{file}.h\"\n#include \"layer/{arch}/{file}_{arch}.h\"\n\
             namespace ncnn {{ DEFINE_LAYER_CREATOR({class}) DEFINE_LAYER_CREATOR({class}_{arch}) }}\n"
        )
    };
    LAYERS.iter().map(declare).collect()
}

/// The registry is indexed by layer type, so a layer that is not built keeps its row.
fn registry_rows(every_layer: &[&str], suffix: &str) -> String {
    let row = |name: &&str| match LAYERS.contains(name) {
        true => format!("{{\"{name}\", {name}{suffix}_layer_creator}},\n"),
        false => format!("{{\"{name}\", 0}},\n"),
    };
    every_layer.iter().map(row).collect()
}
