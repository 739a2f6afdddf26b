//! The background runtime, and the macros that make blocking types of async ones.

use std::sync::{Mutex, PoisonError};
use std::{future, io, thread};

use tokio::runtime::{Builder, Handle};

use crate::{Error, Result, StoreError, StoreErrorKind};

/// Runs a future on the calling thread. Its timers and tasks run in the background.
pub(super) fn block_on<F: Future>(future: F) -> Result<F::Output> {
    if Handle::try_current().is_ok() {
        return Err(Error::InsideRuntime);
    }
    let unavailable =
        |cause| StoreError::new(StoreErrorKind::Unavailable, "a background thread").because(cause);
    Ok(background().map_err(unavailable)?.block_on(future))
}

fn background() -> io::Result<Handle> {
    static STARTED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("chatalog".into())
        .spawn(move || runtime.block_on(future::pending::<()>()))?;
    Ok(started.insert(handle).clone())
}

/// Declares the blocking form of an async type.
macro_rules! wrapper {
    ($(#[$attribute:meta])* $name:ident($inner:ty)) => {
        #[doc = concat!("The blocking form of [`", stringify!($name), "`](", stringify!($inner), ").")]
        $(#[$attribute])*
        pub struct $name(pub(super) $inner);

        impl From<$inner> for $name {
            fn from(inner: $inner) -> Self {
                Self(inner)
            }
        }

        impl From<$name> for $inner {
            fn from(outer: $name) -> Self {
                outer.0
            }
        }
    };
}

/// Declares methods that wait for the async method of the same name. `[&]`, `[&mut]` or `[]` says how
/// a method takes `self`, and a function after `=>` converts its value.
macro_rules! methods {
    ($inner:path: $(
        fn $name:ident $(<$generic:ident>)? ([$($receiver:tt)*] $(, $argument:ident: $type:ty)*)
            -> $value:ty $(=> $convert:expr)?;
    )*) => {$(
        #[doc = concat!("See [`", stringify!($name), "`](", stringify!($inner), "::", stringify!($name), ").")]
        pub fn $name $(<$generic>)? ($($receiver)* self $(, $argument: $type)*) -> crate::Result<$value> {
            super::runtime::block_on(self.0.$name($($argument),*))?$(.map($convert))?
        }
    )*};
}
