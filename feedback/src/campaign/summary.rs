//! Models and trainings, as people are told of them.

use super::records::{EventScore, ModelSummary, SetSummary};
use crate::policy::Rank;
use crate::training::{Counted, EventSet, LEAST_F_MEASURE, Model, Trained};

pub fn of(model: &Model) -> ModelSummary {
    let score = |event: &Counted| EventScore {
        name: event.name.clone(),
        source: event.source.clone(),
        score: event.gain,
    };
    let set = |(set, rank): (&EventSet, Rank)| SetSummary {
        rank,
        events: set.events.iter().map(score).collect(),
        f_measure: set.f_measure(),
        usable: set.is_usable(),
    };
    let sets = model.sets.iter().zip([Rank::Best, Rank::Next]);
    ModelSummary {
        trained: model.trained,
        crashes: model.crashes as u64,
        clean: model.clean as u64,
        sets: sets.map(set).collect(),
        scores: model.events.iter().map(score).collect(),
    }
}

/// Why the new model is put to use, or why not.
pub fn outcome(trained: &Trained) -> String {
    let own = format!("its F-measure is {:.2}", trained.model.f_measure());
    match trained.rival.map(|rival| rival.f_measure) {
        _ if !trained.model.is_usable() => format!("{own}, under the {LEAST_F_MEASURE} needed"),
        _ if trained.has_more_sets => format!("{own}, and it has a second usable set"),
        Some(rival) => format!("{own}, and that of the model before it {rival:.2}"),
        None => own,
    }
}
