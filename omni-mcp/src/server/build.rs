//! Turns a builder into a server, or into a list of startup errors.

use std::sync::Arc;

use super::{Builder, Server};
use crate::{
    catalog::{AvailableDependencies, Catalog},
    error::{Error, Result},
    pipeline::{Pipeline, PipelineConfig},
    procedure::{Procedure, RegistryEntry},
};

impl Builder {
    /// Checks the procedures that the server will offer. The error lists every problem, each with
    /// its file and line.
    pub fn build(self) -> Result<Server> {
        self.build_server(false)
    }

    /// With `assume_authenticator`, procedures may need a user whom the server cannot identify.
    pub(crate) fn build_server(mut self, assume_authenticator: bool) -> Result<Server> {
        let mut problems = self.settings.http.find_problems();
        problems.extend(self.install_authenticator());
        problems.extend(self.settings.find_web_problems());
        let mut procedures = self.select_procedures(&mut problems);
        for procedure in &mut procedures {
            procedure.set_max_page_bytes(self.limits.max_page_bytes);
        }
        if !self.settings.store.joins_transactions {
            let providers = self.hooks.transaction_providers.iter_mut();
            providers.for_each(|provider| provider.as_store_transaction = None);
        }
        let transaction_providers: Vec<_> = (self.hooks.transaction_providers.iter())
            .map(|provider| (provider.type_id, provider.as_store_transaction.is_some()))
            .collect();
        let available = AvailableDependencies {
            has_value: &|id| {
                self.state.contains(id) || self.providers.iter().any(|p| p.type_id == id)
            },
            transaction_providers: &transaction_providers,
            authenticates: assume_authenticator || self.hooks.authenticator.is_some(),
        };
        let catalog = match Catalog::new(procedures, &available, self.listing) {
            Ok(catalog) if problems.is_empty() => catalog,
            checked => {
                return Err(build_startup_error(
                    problems.into_iter().chain(checked.err().into_iter().flatten()),
                ));
            }
        };
        #[cfg(feature = "http")]
        let approval_page = Some(Box::new(crate::web::create_approval_page(
            &self.settings,
            available.authenticates,
        )) as _);
        #[cfg(not(feature = "http"))]
        let approval_page = None;
        let pipeline = Pipeline::new(PipelineConfig {
            store: self.settings.store.build_store(&self.name),
            name: self.name,
            catalog,
            state: self.state,
            providers: self.providers,
            approval_page,
            hooks: self.hooks,
            limits: self.limits,
            options: self.options,
        });
        self.settings.info_json =
            serde_json::json!({ "name": pipeline.name(), "version": self.settings.version })
                .to_string();
        Ok(Server { pipeline, settings: Arc::new(self.settings) })
    }

    fn select_procedures(&mut self, problems: &mut Vec<String>) -> Vec<Procedure> {
        let registered_by_macro = inventory::iter::<RegistryEntry>().map(|entry| (entry.0)());
        let mut procedures: Vec<_> = registered_by_macro.chain(self.registered.drain(..)).collect();
        procedures.extend(self.skills.drain(..).flat_map(|skills| skills.into_resources(problems)));
        for name in &self.listing.keep_listed {
            if !procedures.iter().any(|procedure| procedure.has_name(name)) {
                problems.push(format!("--keep-listed {name:?}: no procedure has that name"));
            }
        }
        if procedures.is_empty() {
            problems.push(
                "there are no procedures. If they are in another crate, add `use that_crate as _;`: \
                 a crate that is never named is not linked"
                    .to_owned(),
            );
            return procedures;
        }
        for namespaces in [&self.namespaces, &self.namespace_filter]
            .into_iter()
            .filter(|filter| !filter.is_empty())
        {
            for unknown in namespaces
                .iter()
                .filter(|namespace| !procedures.iter().any(|p| p.is_in_namespace(namespace)))
            {
                let known: std::collections::BTreeSet<_> =
                    procedures.iter().filter_map(Procedure::namespace).collect();
                problems.push(format!(
                    "no procedure is in the namespace {unknown:?}; the namespaces are {:?}. \
                     A crate that is never named is not linked: add `use that_crate as _;`",
                    Vec::from_iter(known),
                ));
            }
            procedures.retain(|procedure| {
                namespaces.iter().any(|namespace| procedure.is_in_namespace(namespace))
            });
        }
        if self.read_only && !procedures.is_empty() {
            procedures.retain(Procedure::is_read);
            if procedures.is_empty() {
                problems.push(
                    "--read-only leaves no procedure, as none has `danger = \"read\"`".to_owned(),
                );
            }
        }
        procedures
    }
}

fn build_startup_error(problems: impl Iterator<Item = String>) -> Error {
    let lines = std::iter::once("the server cannot start:".to_owned()).chain(problems);
    Error::new("invalid_server", lines.collect::<Vec<_>>().join("\n  - "))
}
