//! `steward policy build`: runs the language's own tools, which leave `policy.wasm`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::project::{COMPONENT, Language};
use crate::cli::terminal::say;
use crate::files;

#[derive(clap::Args)]
pub struct Build {
    /// The project's directory
    #[arg(default_value = ".")]
    directory: PathBuf,
}

/// Of the lines that Cargo prints.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

impl Build {
    pub fn run(self) -> Result<()> {
        let Self { directory } = self;
        let language = Language::of(&directory)?;
        let project = directory.canonicalize()?;
        match language {
            Language::Rust => rust(&project)?,
            Language::Js => js(&project)?,
            Language::Python => python(&project)?,
        }
        let component = directory.join(COMPONENT);
        say!("Built `{}`, {} bytes.", component.display(), files::read(&component)?.len());
        Ok(())
    }
}

fn rust(project: &Path) -> Result<()> {
    let arguments =
        "build --release --target wasm32-unknown-unknown --message-format json-render-diagnostics";
    let messages = tool(project, "cargo", arguments)?;
    let module = (messages.split(|byte| *byte == b'\n'))
        .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path == project.join("Cargo.toml"))
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .context("cargo built no module; the crate needs `crate-type = [\"cdylib\"]`")?;
    std::fs::write(project.join(COMPONENT), files::read(&module)?)
        .with_context(|| format!("cannot write `{COMPONENT}`"))
}

fn js(project: &Path) -> Result<()> {
    if !project.join("node_modules/.bin/jco").exists() {
        tool(project, "npm", "install --include=dev --no-audit --no-fund")?;
    }
    tool(project, "npm", "run build").map(drop)
}

fn python(project: &Path) -> Result<()> {
    let componentize = project.join(".venv/bin/componentize-py");
    if !componentize.exists() {
        tool(project, "python3", "-m venv .venv")?;
    }
    tool(project, project.join(".venv/bin/pip"), "install --quiet --requirement requirements.txt")?;
    if !project.join("bindings").exists() {
        tool(project, &componentize, "--wit-path wit bindings bindings")?;
    }
    let arguments = "--wit-path wit componentize --stub-wasi --python-path src policy --output";
    tool(project, &componentize, &format!("{arguments} {COMPONENT}")).map(drop)
}

/// Returns its standard output, which is shown only if it fails.
fn tool(project: &Path, program: impl AsRef<Path>, arguments: &str) -> Result<Vec<u8>> {
    let (program, name) = (program.as_ref(), program.as_ref().display());
    eprintln!("{} {arguments}", program.strip_prefix(project).unwrap_or(program).display());
    let output = Command::new(program)
        .args(arguments.split(' '))
        .current_dir(project)
        // This is where `componentize-py` looks for the policy's dependencies.
        .env("VIRTUAL_ENV", project.join(".venv"))
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run `{name}`; is it installed?"))?;
    if !output.status.success() && program != "cargo" {
        eprint!("{}", String::from_utf8_lossy(&output.stdout));
    }
    ensure!(output.status.success(), "`{name}` failed ({})", output.status);
    Ok(output.stdout)
}
