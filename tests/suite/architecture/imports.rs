//! The import graph of a crate's source files. Tests are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemImpl, ItemMod, ItemUse, Type, UseTree, Visibility};

/// A module's path within its crate. Each module is one file.
pub(super) type Module = Vec<String>;

/// The names that one file mentions.
#[derive(Default)]
struct Names {
    /// What each `use` brings into scope, re-exports included.
    in_scope: BTreeMap<String, Vec<String>>,
    /// The paths that the file needs. A re-export alone is no need.
    needed: Vec<Vec<String>>,
    /// The types that the file gives methods of their own.
    extended: Vec<Vec<String>>,
}

pub(super) struct Imports(BTreeMap<Module, Names>);

impl Imports {
    pub(super) fn of(source: &Path) -> Self {
        let mut modules = BTreeMap::new();
        for (path, text) in crate::sandbox::files(source) {
            let path = path.to_str().unwrap();
            let name = path.strip_suffix(".rs").unwrap_or("tests");
            let mut module: Module = name.split(['/', '\\']).map(str::to_owned).collect();
            module.pop_if(|it| it == "mod" || it == "lib");
            if !module.iter().any(|it| it == "tests") {
                let file = syn::parse_file(str::from_utf8(&text).unwrap()).unwrap();
                modules
                    .entry(module)
                    .or_insert_with(Names::default)
                    .visit_file(&file);
            }
        }
        Self(modules)
    }

    /// Each module, with the other modules that define what it uses.
    pub(super) fn graph(&self) -> BTreeMap<&Module, BTreeSet<Module>> {
        self.resolve_all(|names| &names.needed)
    }

    /// Each module, with the other modules to whose types it adds methods.
    pub(super) fn extensions(&self) -> BTreeMap<&Module, BTreeSet<Module>> {
        self.resolve_all(|names| &names.extended)
    }

    /// The imports that are part of a circle.
    pub(super) fn circular(&self) -> Vec<String> {
        let graph = self.graph();
        let reaches = |from: &Module, to: &Module| {
            let (mut open, mut seen) = (vec![from], BTreeSet::new());
            while let Some(next) = open.pop() {
                open.extend(graph[next].iter().filter(|it| seen.insert(*it)));
            }
            seen.contains(to)
        };
        let edges = (graph.iter()).flat_map(|(from, all)| all.iter().map(move |to| (*from, to)));
        let circular = edges.filter(|(from, to)| reaches(to, from));
        circular
            .map(|(from, to)| format!("{} -> {}", from.join("/"), to.join("/")))
            .collect()
    }

    fn resolve_all(
        &self,
        paths: fn(&Names) -> &Vec<Vec<String>>,
    ) -> BTreeMap<&Module, BTreeSet<Module>> {
        let mut resolved = BTreeMap::new();
        for (module, names) in &self.0 {
            let found = paths(names)
                .iter()
                .filter_map(|it| self.resolve(module, it));
            resolved.insert(module, found.filter(|it| it != module).collect());
        }
        resolved
    }

    /// The module that defines the item at `path`, following re-exports.
    fn resolve(&self, module: &Module, path: &[String]) -> Option<Module> {
        let Some((first, rest)) = path.split_first() else {
            // Naming a module needs nothing from it yet.
            return None;
        };
        let child = [module.clone(), vec![first.clone()]].concat();
        let imported = self.0.get(module)?.in_scope.get(first);
        match (first.as_str(), imported) {
            ("crate", _) => self.resolve(&Vec::new(), rest),
            ("self", _) => self.resolve(module, rest),
            ("super", _) => self.resolve(&module.split_last()?.1.to_vec(), rest),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.resolve(&child, rest),
            (_, Some(target)) if target[0] != *first => {
                self.resolve(module, &[target, rest].concat())
            }
            _ => (!self.0.contains_key(&child)).then(|| module.clone()),
        }
    }
}

impl Names {
    fn add(&mut self, mut path: Vec<String>, tree: &UseTree, is_needed: bool) {
        let (item, alias) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add(path, &it.tree, is_needed);
            }
            UseTree::Group(group) => {
                return (group.items.iter()).for_each(|it| self.add(path.clone(), it, is_needed));
            }
            UseTree::Name(it) => (it.ident.to_string(), None),
            UseTree::Rename(it) => (it.ident.to_string(), Some(it.rename.to_string())),
            UseTree::Glob(_) => ("*".to_owned(), None),
        };
        path.extend((item != "self").then_some(item));
        self.needed.extend(is_needed.then(|| path.clone()));
        (self.in_scope).insert(alias.or(path.last().cloned()).unwrap(), path);
    }
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add(
            Vec::new(),
            &item.tree,
            matches!(item.vis, Visibility::Inherited),
        );
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_item_impl(&mut self, item: &ItemImpl) {
        if let (None, Type::Path(it)) = (&item.trait_, &*item.self_ty) {
            self.extended.push(segments(&it.path));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.needed.push(segments(path));
        visit::visit_path(self, path);
    }
}

fn segments(path: &syn::Path) -> Vec<String> {
    (path.segments.iter().map(|it| it.ident.to_string())).collect()
}
