//! What can be known of the program without running it: control flow and callees.

mod graph;
mod loops;
mod paths;

pub use graph::Graph;
pub use loops::Loop;
pub use paths::Definitions;

use crate::library::{self, Model};
use crate::x86::{self, Flow, Instruction, Target};
use rootward_symbols::{AddressSpace, Function};
use std::collections::HashMap;
use std::rc::Rc;

/// Reads a pointer that the loader filled in, such as an import or an entry of a table of labels.
pub type LoadedWord<'a> = &'a mut dyn FnMut(u64) -> Option<u64>;

/// No compiler makes functions this long, so the symbol table is wrong.
const LONGEST_FUNCTION: u64 = 4 << 20;

/// The function at the other end of a call, past any stub.
#[derive(Clone, Debug, Default)]
pub struct Callee {
    pub address: u64,
    pub name: Option<String>,
    pub model: Option<Model>,
}

pub struct Code<'a> {
    space: &'a AddressSpace,
    graphs: HashMap<u64, Rc<Graph>>,
    callees: HashMap<u64, Callee>,
    returning: HashMap<u64, bool>,
}

impl<'a> Code<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        Self {
            space,
            graphs: HashMap::new(),
            callees: HashMap::new(),
            returning: HashMap::new(),
        }
    }

    pub fn instruction(&self, pc: u64) -> Option<Instruction> {
        x86::decode(self.space.bytes(pc), pc).next()
    }

    /// A function's instructions, part by part.
    pub fn instructions(&self, function: &Function) -> impl Iterator<Item = Instruction> {
        function.ranges.iter().flat_map(|range| {
            let bytes = self.space.bytes(range.start);
            let length = range.end.saturating_sub(range.start).min(LONGEST_FUNCTION);
            x86::decode(bytes.get(..length as usize).unwrap_or(bytes), range.start)
        })
    }

    /// The graph of the function that holds `pc`.
    pub fn graph(&mut self, pc: u64, word: LoadedWord<'_>) -> Option<Rc<Graph>> {
        let function = self.space.function(pc)?;
        if let Some(graph) = self.graphs.get(&function.entry) {
            return Some(graph.clone());
        }
        let graph = Rc::new(Graph::build(self, &function, word));
        self.graphs.insert(function.entry, graph.clone());
        Some(graph)
    }

    /// The callee of a call or jump whose target does not depend on registers.
    pub fn fixed_callee(&mut self, target: Target, word: LoadedWord<'_>) -> Option<Callee> {
        match target {
            Target::Direct(address) => Some(self.callee_at(address, word)),
            Target::Slot(slot) => self.import(slot, word),
            Target::Computed(_) => None,
        }
    }

    pub fn callee_at(&mut self, address: u64, word: LoadedWord<'_>) -> Callee {
        if let Some(callee) = self.callees.get(&address) {
            return callee.clone();
        }
        let mut opening = x86::decode(self.space.bytes(address), address).take(2);
        let stub = match opening
            .find(|first| !first.is_padding())
            .map(|first| first.flow())
        {
            Some(Flow::Jump(Target::Slot(slot))) => self.import(slot, word),
            _ => None,
        };
        let callee = stub.unwrap_or_else(|| self.defined_at(address));
        self.callees.insert(address, callee.clone());
        callee
    }

    /// The function that holds `address`, by its own symbols.
    pub fn defined_at(&self, address: u64) -> Callee {
        let names = self
            .space
            .function(address)
            .map(|function| function.names)
            .unwrap_or_default();
        let known = names.iter().find(|name| library::model(name).is_some());
        let name = known.or(names.first()).cloned();
        Callee {
            address,
            model: name.as_deref().and_then(library::model),
            name,
        }
    }

    fn import(&self, slot: u64, word: LoadedWord<'_>) -> Option<Callee> {
        let address = word(slot)?;
        Some(match self.space.import_at(slot) {
            Some(name) => Callee {
                address,
                name: Some(name.to_owned()),
                model: library::model(name),
            },
            None => self.defined_at(address),
        })
    }

    /// Whether a function has any way back to its caller.
    pub fn returns(&mut self, callee: &Callee) -> bool {
        if let Some(model) = callee.model {
            return model.role.returns();
        }
        if let Some(&known) = self.returning.get(&callee.address) {
            return known;
        }
        let returns = self.space.function(callee.address).is_none_or(|function| {
            let inside = |target: u64| function.ranges.iter().any(|range| range.contains(&target));
            let mut falls_out = true;
            let leaves = self.instructions(&function).any(|instruction| {
                let flow = instruction.flow();
                if !instruction.is_padding() {
                    falls_out = matches!(flow, Flow::Next | Flow::Branch(_));
                }
                match flow {
                    Flow::Branch(target) | Flow::Jump(Target::Direct(target)) => !inside(target),
                    Flow::Return | Flow::Jump(_) => true,
                    _ => false,
                }
            });
            leaves || falls_out
        });
        self.returning.insert(callee.address, returns);
        returns
    }
}
