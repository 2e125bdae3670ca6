//! The analysis that a repeat was spared, for when someone asks for it.

use super::examination::without_clean;
use super::{Batch, Examination, Examine, Filer};
use crate::engine::Engine;
use crate::{Error, Intake};
use rootward_store::{Crash, Report, Setup, Target};
use std::num::NonZeroUsize;

impl<'a> Batch<'a> {
    /// For crashes that come one by one, and are run whatever is stored of them.
    pub(crate) fn open_ended(engine: &'a Engine, examine: Examine<'a>) -> Self {
        Self {
            inputs: &[],
            jobs: NonZeroUsize::MIN,
            fresh: true,
            engine,
            examine,
            screen: None,
            on_done: &|| {},
        }
    }
}

impl Intake<'_> {
    /// Analyses a crash that was filed as a repeat, on the build that it was filed by. It moves
    /// to another bug if its cause turns out to be another.
    pub fn analyse_repeat(
        &self,
        crash: &Crash,
        engine: &Engine,
        examine: Examine<'_>,
    ) -> Result<(), Error> {
        let Some(setup) = self.setup_of_repeat(crash)? else {
            return Ok(());
        };
        let target = Target {
            setup,
            ..self.service.target(&crash.target)?
        };
        let batch = Batch::open_ended(engine, examine);
        let examination = Examination::new(&self.service.store, &target, &batch)?;
        let examined = examination.analyse(crash.clone())?;
        let filer = Filer::refiling(&self.service.store, examination.conditions, &target.name)?;
        filer.file([examined].into_iter()).map(drop)
    }

    /// Whether a crash was filed as a repeat by the target as it is set up now.
    pub(crate) fn is_current_repeat(&self, crash: &Crash) -> Result<bool, Error> {
        Ok(match self.setup_of_repeat(crash)? {
            Some(then) => {
                without_clean(&then) == without_clean(&self.service.target(&crash.target)?.setup)
            }
            None => false,
        })
    }

    fn setup_of_repeat(&self, crash: &Crash) -> Result<Option<Setup>, Error> {
        let store = &self.service.store;
        // A report that is lost is simply made again.
        let report = store.report_of(crash).ok().flatten();
        let repeat = report.filter(Report::is_repeat);
        Ok(repeat.map(|it| store.setup(it.setup)).transpose()?)
    }
}
