//! The paper's strategies (its Table 3): which event set judges, and which entries are wanted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use strum::{Display, IntoStaticStr, VariantArray};

/// How a campaign chooses the entries to mutate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "&'static str", try_from = "String")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Strategy {
    /// Those like past crashes, by the best event set.
    #[strum(serialize = "1-a")]
    Similar,
    /// Those unlike past crashes, by the best set.
    #[strum(serialize = "2-a")]
    Different,
    /// Those unlike past crashes, by the next set.
    #[strum(serialize = "2-b")]
    DifferentByNext,
    /// Those like past crashes, by the best set and the next in turn.
    #[strum(serialize = "3-a")]
    DualSimilar,
    /// Those unlike past crashes, by the next set and the best in turn.
    #[strum(serialize = "3-b")]
    DualDifferent,
    /// 2-b, 3-a and 3-b side by side.
    Portfolio,
    /// As 3-a, with the labels shuffled before each training. It is a control.
    Shuffled,
    /// All of them, with no model, but none for long and less if they only repeat bugs.
    Even,
    /// All of them. Crashes are still triaged.
    Off,
}

/// One of a model's two event sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rank {
    /// The four events with the best scores.
    Best,
    /// The next four.
    Next,
}

/// Which entries are to be mutated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Wants {
    /// Those that behave like past crashes.
    Similar,
    /// Those that do not.
    Different,
}

/// What the gate of one instance does between two switches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stance {
    /// The set that judges.
    pub set: Rank,
    /// The verdict that passes.
    pub wants: Wants,
}

impl JsonSchema for Strategy {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Strategy".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "enum": Self::ALL})
    }
}

/// A name that no strategy has.
#[derive(Debug, thiserror::Error)]
#[error("the strategies are 1-a, 2-a, 2-b, 3-a, 3-b, portfolio, shuffled, even and off")]
pub struct UnknownStrategy;

const PORTFOLIO: [Strategy; 3] = [
    Strategy::DualDifferent,
    Strategy::DualSimilar,
    Strategy::DifferentByNext,
];

impl Strategy {
    /// Every strategy, in the paper's order.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Its name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// How many instances it is meant for.
    pub fn instances(self) -> usize {
        match self {
            Self::Portfolio => PORTFOLIO.len(),
            _ => 1,
        }
    }

    /// Whether it has anything to switch to.
    pub fn switches(self) -> bool {
        matches!(
            self,
            Self::DualSimilar | Self::DualDifferent | Self::Portfolio | Self::Shuffled
        )
    }

    /// What instance `index` of `instances` follows after `switches` switches, and how many of
    /// them were its own. A portfolio with too few instances has its members take turns.
    pub(crate) fn share(self, index: usize, instances: usize, switches: u64) -> (Self, u64) {
        match self {
            Self::Portfolio if instances >= PORTFOLIO.len() => {
                (PORTFOLIO[index % PORTFOLIO.len()], switches)
            }
            // 2-b gets no turn of its own, because 3-b's first is the same.
            Self::Portfolio => {
                let turn = switches + index as u64;
                (PORTFOLIO[(turn % 2) as usize], turn / 2)
            }
            _ => (self, switches),
        }
    }

    /// The stance after `switches` switches, given how many event sets are fit for use. With
    /// `None` the gate is open. A lone set stands in as the primary, and leaves no secondary.
    pub(crate) fn stance(self, switches: u64, sets: usize) -> Option<Stance> {
        let (primary, secondary, wants) = match self {
            Self::Similar => (Rank::Best, None, Wants::Similar),
            Self::Different => (Rank::Best, None, Wants::Different),
            Self::DifferentByNext => (Rank::Next, None, Wants::Different),
            Self::DualSimilar | Self::Shuffled => (Rank::Best, Some(Rank::Next), Wants::Similar),
            Self::DualDifferent => (Rank::Next, Some(Rank::Best), Wants::Different),
            Self::Portfolio | Self::Even | Self::Off => return None,
        };
        let set = match (sets, secondary.filter(|_| switches % 2 == 1)) {
            (0, _) | (1, Some(_)) => return None,
            (1, None) => Rank::Best,
            (_, secondary) => secondary.unwrap_or(primary),
        };
        Some(Stance { set, wants })
    }
}

impl Default for Strategy {
    fn default() -> Self {
        super::tuning::STRATEGY
    }
}

impl FromStr for Strategy {
    type Err = UnknownStrategy;

    /// Takes `3-a`, and also `3a` and `3-A`.
    fn from_str(text: &str) -> Result<Self, UnknownStrategy> {
        let bare = |name: &str| name.replace('-', "").to_lowercase();
        let mut all = Self::ALL.iter().copied();
        all.find(|it| bare(it.name()) == bare(text))
            .ok_or(UnknownStrategy)
    }
}

impl TryFrom<String> for Strategy {
    type Error = UnknownStrategy;

    fn try_from(text: String) -> Result<Self, UnknownStrategy> {
        text.parse()
    }
}

impl Rank {
    /// Its place among a model's sets.
    pub fn index(self) -> usize {
        self as usize
    }

    /// Its name, as JSON spells it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Best => "best",
            Self::Next => "next",
        }
    }
}

impl fmt::Display for Stance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wants = match self.wants {
            Wants::Similar => "like",
            Wants::Different => "unlike",
        };
        write!(f, "{wants} past crashes, by the {} set", self.set.word())
    }
}

#[cfg(test)]
mod tests {
    use super::Rank::{Best, Next};
    use super::Wants::{Different, Similar};
    use super::*;

    /// The stances of one instance over its first turns.
    fn turns<const N: usize>(
        name: &str,
        (index, instances): (usize, usize),
        sets: usize,
    ) -> [Option<(Rank, Wants)>; N] {
        let strategy: Strategy = name.parse().unwrap();
        std::array::from_fn(|switches| {
            let (member, switches) = strategy.share(index, instances, switches as u64);
            member.stance(switches, sets).map(|it| (it.set, it.wants))
        })
    }

    #[test]
    fn each_strategy_is_as_the_paper_has_it() {
        for (name, first, second, wants) in [
            ("1-a", Best, Best, Similar),
            ("2-a", Best, Best, Different),
            ("2-b", Next, Next, Different),
            ("3-a", Best, Next, Similar),
            ("3-b", Next, Best, Different),
        ] {
            let expected = [first, second, first].map(|set| Some((set, wants)));
            assert_eq!(turns(name, (0, 1), 2), expected, "{name}");
            assert_eq!(
                name.parse::<Strategy>().unwrap().switches(),
                first != second
            );
        }
    }

    #[test]
    fn off_and_having_no_model_leave_the_gate_open() {
        assert_eq!(turns("off", (0, 1), 2), [None, None]);
        assert_eq!(turns("even", (0, 1), 2), [None, None]);
        for strategy in Strategy::ALL {
            assert_eq!(turns(strategy.name(), (0, 1), 0), [None, None]);
        }
    }

    #[test]
    fn a_lone_set_is_the_primary_and_a_switch_opens_the_gate() {
        let lone = Some((Best, Different));
        assert_eq!(turns("2-b", (0, 1), 1), [lone, lone]);
        assert_eq!(turns("3-b", (0, 1), 1), [lone, None, lone]);
    }

    #[test]
    fn a_portfolio_runs_its_three_side_by_side() {
        for (index, member) in ["3-b", "3-a", "2-b", "3-b"].into_iter().enumerate() {
            assert_eq!(
                turns::<4>("portfolio", (index, 4), 2),
                turns(member, (0, 1), 2)
            );
        }
    }

    #[test]
    fn with_too_few_instances_a_portfolio_takes_turns() {
        let round = [
            (Next, Different),
            (Best, Similar),
            (Best, Different),
            (Next, Similar),
        ];
        assert_eq!(turns("portfolio", (0, 1), 2), round.map(Some));
        let [first, second] = [0, 1].map(|index| turns::<8>("portfolio", (index, 2), 2));
        assert!(first.iter().zip(second).all(|(one, other)| *one != other));
    }

    #[test]
    fn names_come_back_from_text_and_json() {
        for &strategy in Strategy::ALL {
            let json = serde_json::to_value(strategy).unwrap();
            assert_eq!(json, strategy.to_string());
            assert_eq!(serde_json::from_value::<Strategy>(json).unwrap(), strategy);
        }
        assert_eq!("3A".parse::<Strategy>().unwrap(), Strategy::DualSimilar);
        assert!("1-b".parse::<Strategy>().is_err());
    }
}
