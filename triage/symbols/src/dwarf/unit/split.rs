//! Finds the other half of a unit that was compiled with `-gsplit-dwarf`.

use super::{Origin, Unit};
use crate::Reader;
use crate::dwarf::{section, sections};
use crate::elf::debug_file::path_from;
use crate::elf::{Elf, reader};
use gimli::{Dwarf, DwarfPackage, SectionId};
use std::iter::from_fn;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) struct Split {
    pub unit: Arc<Unit>,
    pub path: PathBuf,
}

pub(crate) struct SplitFiles {
    package_path: PathBuf,
    package: OnceLock<Option<DwarfPackage<Reader>>>,
}

impl SplitFiles {
    pub fn beside(module: &Path) -> Self {
        let mut package_path = module
            .canonicalize()
            .unwrap_or_else(|_| module.into())
            .into_os_string();
        package_path.push(".dwp");
        Self {
            package_path: package_path.into(),
            package: OnceLock::new(),
        }
    }

    pub fn load(&self, skeleton: &Unit) -> Option<Split> {
        let id = skeleton.get().dwo_id?;
        let packaged = self
            .package()
            .and_then(|package| package.find_cu(id, &skeleton.dwarf).ok()?);
        if let Some(unit) = packaged.and_then(|dwarf| matching_unit(dwarf, skeleton)) {
            return Some(Split {
                unit,
                path: self.package_path.clone(),
            });
        }
        self.dwo_paths(skeleton)?.into_iter().find_map(|path| {
            let mut dwarf = sections(&Elf::open(&path).ok()?, SectionId::dwo_name);
            dwarf.make_dwo(&skeleton.dwarf);
            Some(Split {
                unit: matching_unit(dwarf, skeleton)?,
                path,
            })
        })
    }

    fn package(&self) -> Option<&DwarfPackage<Reader>> {
        let load = || {
            let file = Elf::open(&self.package_path).ok()?;
            DwarfPackage::load(
                |id| Ok::<_, gimli::Error>(section(&file, id, id.dwo_name())),
                reader([]),
            )
            .ok()
        };
        self.package.get_or_init(load).as_ref()
    }

    /// Where the compiler wrote the file, and where it would be had it moved along with the module.
    fn dwo_paths(&self, skeleton: &Unit) -> Option<[PathBuf; 3]> {
        let unit = skeleton.get();
        let name = path_from(&unit.attr_string(unit.dwo_name().ok()??).ok()?);
        let built_in = unit.comp_dir.as_deref().map(path_from).unwrap_or_default();
        let beside = self.package_path.parent()?;
        Some([
            built_in.join(&name),
            beside.join(&name),
            beside.join(name.file_name()?),
        ])
    }
}

/// The id rules out a file left by another build.
fn matching_unit(dwarf: Dwarf<Reader>, skeleton: &Unit) -> Option<Arc<Unit>> {
    let mut headers = dwarf.units();
    let mut unit = from_fn(|| headers.next().ok().flatten())
        .filter_map(|header| dwarf.unit(header).ok())
        .find(|unit| unit.dwo_id == skeleton.get().dwo_id)?;
    unit.copy_relocated_attributes(&skeleton.get());
    Some(Unit::new(Arc::new(dwarf), unit, Origin::Split))
}
