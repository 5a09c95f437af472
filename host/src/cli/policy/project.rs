//! A directory that `steward policy new` made.

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

/// What `build` writes, and the other commands read.
pub const COMPONENT: &str = "policy.wasm";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "javascript")]
    Js,
    Python,
}

impl Language {
    pub fn of(project: &Path) -> Result<Self> {
        let manifests = [
            ("Cargo.toml", Self::Rust),
            ("package.json", Self::Js),
            ("requirements.txt", Self::Python),
        ];
        let found = manifests.into_iter().find(|(manifest, _)| project.join(manifest).is_file());
        found.map(|(_, language)| language).with_context(|| {
            format!(
                "`{}` has no Cargo.toml, package.json or requirements.txt; `steward policy new` makes a project",
                project.display()
            )
        })
    }
}

/// Tests that pass on the build before the last edit would mislead.
pub fn warn_if_stale(component: &Path) {
    let modified = |path: &Path| -> Option<SystemTime> { path.metadata().ok()?.modified().ok() };
    let sources = component.with_file_name("src").read_dir().into_iter().flatten().flatten();
    let edited = sources.map(|source| source.path()).filter(|path| path.is_file());
    if component.ends_with(COMPONENT)
        && edited.filter_map(|path| modified(&path)).max() > modified(component)
    {
        eprintln!("warning: the source is newer than {COMPONENT}; run `steward policy build`");
    }
}
