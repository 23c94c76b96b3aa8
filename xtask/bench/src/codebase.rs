//! A repository as people have them, with real dependencies and tests in four languages.

use std::fs;

use serde_json::json;

use crate::Result;
use crate::binary::{GIT, Project};

const FROM_NPM: &str = "@types/node@20.19.0 date-fns@2.30.0 eslint@9.39.1 jest@29.7.0 \
    lodash@4.17.21 older-dates@npm:date-fns@2.16.1 rxjs@7.8.2 typescript@5.9.3";
const FROM_PYPI: &str = "pytest==9.2.0 pydantic==2.14.4 click==8.5.1";
const FILES_OF_A_KIND: usize = 20;

/// The branches `old` and `new` have two releases of date-fns, three years apart, as their sources.
/// npm's cache is beside the root, and in the sandbox's home.
pub fn create() -> Result<Project> {
    let project = Project::for_commands("")?;
    write_own_files(&project)?;
    project.natively(&format!(
        "export npm_config_omit_lockfile_registry_resolved=false
        npm install --silent --ignore-scripts --save-exact --cache cache {FROM_NPM}
        python3 -m venv .venv; .venv/bin/pip install -q {FROM_PYPI}
        git init -qb old; cp -r node_modules/older-dates dates; git add .; {GIT} commit -qm Old
        git switch -qc new; rm -r dates; cp -r node_modules/date-fns dates
        git add .; {GIT} commit -qm New; git gc -q"
    ))?;
    project.confined("cp -r cache ~/.npm")?;
    project.natively("mv cache ../npm").map(|_| project)
}

fn write_own_files(project: &Project) -> Result {
    let write = |path: &str, text: &str| fs::write(project.root().join(path), text);
    for folder in ["jest", "pytest", "src", "typescript"] {
        fs::create_dir(project.root().join(folder))?;
    }
    write(".gitignore", "/.venv\n/cache\n/node_modules\n/target\n__pycache__\n")?;
    write("package.json", &json!({ "private": true, "jest": { "roots": ["jest"] } }).to_string())?;
    let options = json!({ "strict": true, "noEmit": true, "target": "es2022", "module": "node16" });
    let typescript = json!({ "compilerOptions": options, "include": ["typescript"] });
    write("tsconfig.json", &typescript.to_string())?;
    write("Cargo.toml", "[package]\nname = \"built\"\nedition = \"2021\"\n[workspace]\n")?;
    let modules: String = (0..FILES_OF_A_KIND).map(|n| format!("pub mod module{n};\n")).collect();
    write("src/lib.rs", &modules)?;
    for n in 0..FILES_OF_A_KIND {
        write(&format!("jest/days{n}.test.js"), JEST)?;
        write(&format!("pytest/test_orders{n}.py"), PYTEST)?;
        write(&format!("typescript/days{n}.ts"), TYPESCRIPT)?;
        write(&format!("src/module{n}.rs"), &(0..20).map(rust).collect::<String>())?;
    }
    Ok(())
}

const JEST: &str = r#"const { addDays, differenceInDays } = require("date-fns");
const range = require("lodash/range");
test.each(range(20))("adds %i days", (days) => {
  expect(differenceInDays(addDays(0, days), 0)).toBe(days);
});
"#;

const PYTEST: &str = r#"import click, pydantic, pytest
class Order(pydantic.BaseModel):
    total: int
@pytest.mark.parametrize("total", range(20))
def test_total(total):
    assert Order(total=click.unstyle(str(total))).total == total
"#;

const TYPESCRIPT: &str = r#"import { addDays } from "date-fns";
import { map, range } from "rxjs";
export const days = range(20).pipe(map((count) => addDays(0, count)));
"#;

fn rust(n: usize) -> String {
    format!(
        "pub fn shift{n}(items: &[usize]) -> Vec<usize> {{ items.iter().map(|it| it + {n}).collect() }}
        #[test]
        fn shifts{n}() {{ assert_eq!(shift{n}(&[0]), [{n}]); }}\n"
    )
}
