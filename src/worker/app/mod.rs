//! The owner's folders and config file, and the settings that each module gets from them.

pub mod config;

use anyhow::Result;
use config::Config;

use super::feeds::tickets::TicketsConfig;
use super::forge::ForgeConfig;
use super::task::Workspace;
use super::tracker::{Keys, TrackerKind};
use super::{compat, feeds, harness, hooks, publish, queue, run, sandbox, workflow};
use crate::common::dirs::Dirs;

#[derive(Clone, Debug)]
pub struct App {
    pub dirs: Dirs,
    pub config: Config,
}

impl App {
    pub fn load() -> Result<Self> {
        let dirs = Dirs::from_env()?;
        let config = Config::load(&dirs)?;
        Ok(Self { dirs, config })
    }

    pub fn workspace(&self) -> Workspace {
        let Config { workspace, repos, .. } = &self.config;
        Workspace { dirs: self.dirs.clone(), root: workspace.clone(), repos: repos.clone() }
    }

    fn sandbox(&self) -> sandbox::Settings {
        let Config { run, forges, tickets, .. } = &self.config;
        let configured = forges.iter().map(|it| &it.token).chain(tickets.iter().map(|it| &it.key));
        let usual = TrackerKind::all().map(TrackerKind::usual_key);
        sandbox::Settings {
            workspace: self.workspace(),
            pass_env: run.pass_env.clone(),
            allowed_hosts: run.allowed_hosts.clone(),
            hide: run.hide.clone(),
            harness_folders: harness::HarnessKind::all()
                .map(|it| it.folder(&self.dirs.home))
                .collect(),
            kind: run.sandbox,
            readable: run.readable.clone(),
            tokens: configured.cloned().chain(usual).collect(),
            cache_bytes: (run.cache_gb * 1e9) as u64,
        }
    }

    pub fn harness(&self) -> harness::Settings {
        let (dirs, prices) = (self.dirs.clone(), self.config.run.prices.clone());
        harness::Settings { dirs, sandbox: self.sandbox(), prices }
    }

    pub fn run(&self) -> run::Settings {
        let (dirs, config) = (self.dirs.clone(), self.config.run.clone());
        run::Settings { dirs, config, harness: self.harness() }
    }

    pub fn publish(&self) -> publish::Settings {
        let Config { forges, tickets, hooks, .. } = &self.config;
        let sources = tickets.iter().map(|it| (it.source(), it.for_tracker())).collect();
        let keys = Keys { sources, forges: forges.clone() };
        let hooks = hooks::Settings {
            sandbox: self.sandbox(),
            config: hooks.clone(),
            of_sources: tickets.iter().map(|it| (it.source(), it.hooks.clone())).collect(),
            keys: keys.clone(),
            adapter: &compat::AgentWorker,
        };
        publish::Settings { dirs: self.dirs.clone(), forges: forges.clone(), keys, hooks }
    }

    pub fn workflow(&self) -> workflow::Settings {
        workflow::Settings {
            dirs: self.dirs.clone(),
            workspace: self.workspace(),
            run: self.run(),
            publish: self.publish(),
            notifies: self.config.notify != Some(false),
        }
    }

    pub fn queue(&self) -> queue::Settings {
        let Config { forges, tickets, queue, workspace, run, .. } = &self.config;
        let forges = forges.iter().map(ForgeConfig::name);
        queue::Settings {
            dirs: self.dirs.clone(),
            config: queue.clone(),
            workspace: workspace.clone(),
            run_budget: run.budget,
            feeds: forges.chain(tickets.iter().map(TicketsConfig::feed_name)).collect(),
        }
    }

    pub fn feeds(&self) -> feeds::Settings {
        let (forges, tickets) = (self.config.forges.clone(), self.config.tickets.clone());
        feeds::Settings { forges, tickets, queue: self.queue(), workflow: self.workflow() }
    }
}
