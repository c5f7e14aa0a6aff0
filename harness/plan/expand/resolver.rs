//! Resolves the specs of one matrix to toolchains, each spec only once.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::UserError;
use crate::model::{Origin, Spec, Toolchain};
use crate::plan::MatrixFile;
use crate::toolchain::Toolchains;

/// A toolchain that a spec resolved to.
pub struct Resolved {
    pub toolchain: Arc<Toolchain>,
    /// The best of the wanted tools that it has.
    pub tool: Option<String>,
}

#[derive(PartialEq, Eq, Hash)]
struct Request {
    spec: Spec,
    tools: Vec<String>,
}

pub struct Resolver<'a> {
    file: &'a MatrixFile,
    toolchains: &'a Toolchains,
    answers: HashMap<Request, Arc<[Resolved]>>,
    /// One toolchain per label, however many specs lead to it.
    by_label: HashMap<String, Arc<Toolchain>>,
}

impl<'a> Resolver<'a> {
    pub fn new(file: &'a MatrixFile, toolchains: &'a Toolchains) -> Self {
        Self {
            file,
            toolchains,
            answers: HashMap::new(),
            by_label: HashMap::new(),
        }
    }

    /// The toolchains that the spec means. Versions that have one of `tools` are preferred.
    pub async fn resolve(
        &mut self,
        spec: &Spec,
        tools: Vec<String>,
    ) -> Result<Arc<[Resolved]>, UserError> {
        let request = Request {
            spec: spec.clone(),
            tools,
        };
        if let Some(answer) = self.answers.get(&request) {
            return Ok(answer.clone());
        }

        let found = self
            .toolchains
            .resolve(spec, &request.tools, &self.file.root)
            .await
            .map_err(|error| error.at(self.file.find(&spec.to_string())))?;

        let mut answer = Vec::new();
        for (toolchain, tool) in found {
            let toolchain = self.share(toolchain);
            answer.push(Resolved { toolchain, tool });
        }

        let answer: Arc<[Resolved]> = answer.into();
        self.answers.insert(request, answer.clone());
        Ok(answer)
    }

    /// The one copy of this toolchain that all cells share.
    fn share(&mut self, mut toolchain: Toolchain) -> Arc<Toolchain> {
        // An installed toolchain and a downloaded one of the same version need different labels.
        if let Some(namesake) = self.by_label.get(&toolchain.label)
            && namesake.origin != toolchain.origin
        {
            toolchain.label = label_with_origin(&toolchain);
        }

        self.by_label
            .entry(toolchain.label.clone())
            .or_insert_with(|| Arc::new(toolchain))
            .clone()
    }
}

fn label_with_origin(toolchain: &Toolchain) -> String {
    let label = &toolchain.label;
    match &toolchain.origin {
        Origin::System(_) => format!("{label}=system"),
        Origin::Folder(folder) => format!("{label}={}", folder.display()),
        _ => format!("{label}=store"),
    }
}
