//! Where the user's programs keep what they can make again.

use std::env;
use std::path::PathBuf;

/// The folder of this name in the user's cache, which is made if need be. None without a home.
pub fn user_cache(name: &str) -> Option<PathBuf> {
    let folder = |name| Some(PathBuf::from(env::var_os(name)?)).filter(|it| it.is_absolute());
    let base = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
    let cache = base.join(name);
    std::fs::create_dir_all(&cache).ok().map(|()| cache)
}
