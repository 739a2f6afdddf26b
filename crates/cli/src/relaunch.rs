//! Starting this program again: as a worker, and as the tool server of an agent.

use std::ffi::OsString;
use std::path::{self, Path};

use chatalog::{Builder, Config, SessionLink, ToolServer};

pub(crate) fn wire(builder: Builder, data_dir: &Path, home: Option<&Path>) -> Builder {
    let Ok(program) = std::env::current_exe() else {
        return builder;
    };
    // An agent starts its servers in a folder of its own.
    let absolute = |path: &Path| path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let data_dir = absolute(data_dir);
    let mut places: Vec<OsString> = Vec::new();
    if let Some(home) = home {
        places.extend(["--home".into(), absolute(home).into()]);
    }
    places.extend(["--data-dir".into(), data_dir.clone().into()]);

    let builder = builder.workers(&program, places.iter().chain([&"run-queue".into()]));
    builder.tool_servers(move |chat| {
        let may_write = Config::read(&data_dir).is_ok_and(|config| config.agents_may_write);
        let args = server_args(&places, chat, may_write);
        Vec::from_iter(args.map(|args| ToolServer::new("chatalog", &program, args)))
    })
}

/// `None` if a path is not Unicode, which the protocol cannot carry.
fn server_args(places: &[OsString], chat: &SessionLink, may_write: bool) -> Option<Vec<String>> {
    let places = places.iter().map(|it| it.clone().into_string().ok());
    let mut args = places.collect::<Option<Vec<_>>>()?;
    args.extend(["mcp".to_owned(), "--as".to_owned(), chat.to_string()]);
    args.extend(may_write.then(|| "--allow-write".to_owned()));
    Some(args)
}
