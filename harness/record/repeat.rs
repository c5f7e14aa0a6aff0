//! The command that repeats a cell.

use super::Header;
use crate::base::quote;
use crate::model::{Cell, Spec};

/// A crossprobe command that runs this cell again from its sources.
pub fn repeat_command(header: &Header, cell: &Cell) -> String {
    let words: Vec<String> = match &header.matrix {
        _ if header.replays.is_some() => {
            vec![
                "replay".into(),
                header.replays.clone().unwrap_or_default(),
                "--cell".into(),
                cell.id.clone(),
            ]
        }
        Some(matrix) => vec![
            "run".into(),
            matrix.clone(),
            "--cell".into(),
            cell.id.clone(),
        ],
        None => {
            let file = &cell.probe.files[0].path;
            let file = if file.starts_with(['.', '-']) {
                cell.probe.path().display().to_string()
            } else {
                file.clone()
            };
            let mut words = vec![
                "try".into(),
                file,
                "--on".into(),
                cell.toolchain.exact_spec(),
            ];
            let is_stepped = |spec: &Spec| {
                cell.probe
                    .config
                    .run
                    .iter()
                    .any(|step| step.on.as_ref() == Some(spec))
            };
            words.extend(
                cell.companions
                    .iter()
                    .filter(|with| !is_stepped(&with.spec))
                    .flat_map(|with| ["--with".into(), with.exact_spec()]),
            );
            words.extend(
                cell.target
                    .iter()
                    .flat_map(|target| ["--target".into(), target.to_string()]),
            );
            words.extend(
                cell.probe
                    .config
                    .tools
                    .first()
                    .into_iter()
                    .flat_map(|_| ["--tool".into(), cell.tool.to_string()]),
            );
            words
                .into_iter()
                .chain(header.arguments.iter().cloned())
                .collect()
        }
    };
    std::iter::once("crossprobe".to_owned())
        .chain(words.iter().map(|word| quote(word)))
        .collect::<Vec<_>>()
        .join(" ")
}
