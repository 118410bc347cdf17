"""The usual names of things, as globs. One without a slash matches at any depth."""

SETTINGS_FILE = ".agent-gate.toml"

PROTECTED = (
    *(".github/**", ".claude/**", ".gitlab-ci.yml", ".gitlab/**", ".circleci/**", ".travis.yml"),
    *(".buildkite/**", "Jenkinsfile*", "azure-pipelines*.{yml,yaml}", ".azure-pipelines/**"),
    *("bitbucket-pipelines.yml", ".drone.yml", ".woodpecker.{yml,yaml}", ".woodpecker/**"),
    *("{,.}appveyor.yml", ".cirrus.yml", ".semaphore/**", ".teamcity/**", ".gitea/**"),
    *(".forgejo/**", "cloudbuild.{yml,yaml}", "buildspec.yml", ".ci/**", f"/{SETTINGS_FILE}"),
)

TESTS = (
    "**/{test,tests,Tests,spec,specs,e2e,__tests__,__mocks__,__snapshots__,__fixtures__}/**",
    "**/{testdata,test_data,test-data,fixtures,testFixtures,integrationTest,androidTest}/**",
    "**/test{,_,-}{util,utils,helper,helpers,support}{/**,.*}",
    *("test_*.py", "*_test.py", "*_tests.py", "{test,tests,conftest}.py"),
    "{*.,*_,*-,}{test,spec,test-d}.{js,jsx,mjs,cjs,ts,tsx,mts,cts}",
    *("test-*.{js,mjs,cjs,ts}", "*.{snap,snapshot,golden}", "*_test.go", "{*_,}test{,s}.rs"),
    *("*{Test,Tests,IT}.{java,kt,scala,groovy}", "*_{spec,test}.rb", "test_*.rb", "*Test.php"),
    *("*{Test,Tests}.{cs,fs,vb}", "**/*.{Test,Tests,UnitTests,IntegrationTests}/**"),
)

LOCK_FILES = (
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    *("{uv,poetry,pdm,Pipfile,Cargo,Gemfile,composer,deno,flake,pixi}.lock", "pylock.toml"),
    *("go.sum", "go.work.sum", "gradle.lockfile", "packages.lock.json"),
)

DEPENDENCY_DECLARATIONS = (
    *LOCK_FILES,
    *("pyproject.toml", "setup.{py,cfg}", "*{requirements,constraints}*.{txt,in}", "Pipfile"),
    *("**/requirements/*.{txt,in}", "package.json", "pnpm-workspace.yaml", "go.{mod,work}"),
    *("Cargo.toml", "pom.xml", "{build,settings}.gradle{,.kts}", "libs.versions.toml"),
    *("Gemfile", "*.gemspec", "composer.json", "*.{cs,fs,vb}proj", "Directory.*.props"),
)

# What decides how checks run.
HARNESS = (
    *DEPENDENCY_DECLARATIONS,
    *("{GNUm,M,m}akefile", "*.mk", "{J,j,.j}ustfile", "Taskfile.{yml,yaml}", "Rakefile"),
    *("CMakeLists.txt", "meson.build", "BUILD{,.bazel}", ".bazelrc", ".gitattributes", ".env*"),
    *("conftest.py", "{,.}pytest.{ini,toml}", "tox.{ini,toml}", "noxfile.py", "{hatch,uv}.toml"),
    "MANIFEST.in",
    *(".coveragerc", "{,.}mypy.ini", "pyrightconfig.json", "{,.}ruff.toml", ".flake8"),
    *("{,.}pylintrc", ".pre-commit-config.yaml", ".python-version", ".tool-versions"),
    *(".{git,prettier,}ignore", ".editorconfig", ".prettierrc*"),
    *("*.nix", "Dockerfile*", ".dockerignore", "{,docker-}compose.{yml,yaml}"),
    # Python loads these before, or instead of, the test runner.
    *("{site,user}customize{.py,/**}", "*.pth", "*.pyc", "**/*.{dist,egg}-info/**"),
    "{,src/}{pytest,_pytest,py,pluggy,iniconfig,unittest,doctest,coverage}{.py,/**}",
    "{jest,vitest,vite,karma,playwright,cypress,babel,ava,eslint}.{config,conf,setup,workspace}.*",
    *("setupTests.*", ".{mocha,babel,eslint,nyc,c8,tap,npm,yarn,nvm,swc}rc*", ".eslintignore"),
    *("tsconfig*.json", "jasmine.json", "node.config.json", ".pnpmfile.cjs", "biome.json"),
    *("**/node_modules/**", "**/site-packages/**", "/{.venv,venv,vendor}/**", ".golangci.*"),
    *("**/.cargo/**", "rust-toolchain{,.toml}", "build.rs", "nextest.toml", "{,.}clippy.toml"),
    *("**/.mvn/**", "{mvnw,gradlew}", "gradle.properties", "**/gradle/**", "testng.xml"),
    *(".rspec", "phpunit.xml{,.dist}", "*.runsettings", "*.sln", "Directory.Build.targets"),
)

DOCS = (
    "*.{md,markdown,rst,adoc}",
    "{README,LICENSE,LICENCE,COPYING,NOTICE,AUTHORS,CHANGES,CHANGELOG,HISTORY,NEWS}{,.txt}",
    "**/{doc,docs}/**/*.{txt,png,jpg,jpeg,gif,svg,webp,pdf}",
    "/releasenotes/notes/*.yaml",
)

# What Sphinx, MkDocs and Read the Docs need to turn the docs into a site.
DOCS_BUILD = (
    *("/{doc,docs}/{,source/}conf.py", "/.readthedocs.{yml,yaml}", "/mkdocs.{yml,yaml}"),
    "/{doc,docs}/**/{_static,_templates,_themes,stylesheets,overrides}/**",
    "/{doc,docs}/**/*.inv",
)

# Files that are read, not run. One that only tests name is a fixture, wherever it lives.
DATA = (
    "*.{json,jsonl,ndjson,json5,yaml,yml,toml,ini,xml,csv,tsv,txt,html,sql,dat,bin,png,svg}",
    "*.{in,out,input,output,expected,want,gold,stdout,stderr,txtar}",
)

# With a NUL byte too, these have no lines. In any other file every line counts, NUL or not.
BINARY = (
    "*.{png,jpg,jpeg,gif,webp,avif,ico,bmp,tif,tiff,pdf,woff,woff2,ttf,otf,eot}",
    "*.{mp3,mp4,wav,ogg,flac,webm,zip,gz,tgz,bz2,xz,zst,7z,tar,jar,whl,docx,xlsx,pptx}",
    "*.{bin,dat,db,sqlite,parquet,npy,npz,wasm,mo,der,inv}",
)
