//! What is found in a command line. `subagent-exec` compares the same with what Bash runs.

use subagent_shell::{UNKNOWN, analyse};

/// Each command's words, with `?` for what is not known.
fn commands(line: &str) -> Vec<String> {
    let found = analyse(line).unwrap_or_else(|why| panic!("{line}: {why}"));
    found.commands.iter().map(|command| shown(&command.words)).collect()
}

fn shown(words: &[String]) -> String {
    words.join("·").replace(UNKNOWN, "?")
}

#[test]
fn every_part_is_found_without_its_quotes() {
    let commit = "git commit -m \"$(cat <<'EOF'\nDon't run `rm` :) $(rm)\nEOF\n)\"";
    for (line, expected) in [
        ("a 1; b 2 && c || d | e |& f & g\nh", "a·1 b·2 c d e f g h"),
        (r#"'g'i\t "a b" $'c\td' '' 数"#, "git·a b·c\td··数"),
        ("a $(b `c`) \"$(d)\" <(e) $X ${Y:-z}/f $((1 + 2))", "c b·? d e a·?·?·/dev/fd/63·?·?/f·?"),
        ("a *.rs s[ab]c x{1,2} HEAD@{1} {} '*' ~/x", "a·?.rs·s?·x?·HEAD@{1}·{}·*·~/x"),
        ("a \\\n  b # c; d\ne#f", "a·b e#f"),
        ("if a; then b; elif c; then d; else e; fi", "a b c d e"),
        ("for f in $(a); do b \"$f\"; done; while c; do d; done", "a b·? c d"),
        ("case $(a) in x|y) b;; (*) c;& z) d; esac", "a b c d"),
        ("! time (a; { b; }); f() { c; }; [[ -f $(d) && x = y ]]", "a b c d"),
        ("a <<EOF | b\n$(c) \\$(d)\nEOF\ne <<< $(f)", "a b c f e"),
        ("a <<-EOF\n\tEO\\\nF\nb", "a b"),
        ("n=$(a); PATH=.; X=1 b; for IFS in x; do c; done", "a PATH=. X=1·b IFS=? c"),
        ("a; [[ $? -eq 0 && \"$#\" -gt -1 || ${#n} -le 9 ]] && b", "a b"),
        ("bash --version", "bash·--version"),
        ("[[ a ]]\\\n && b ]]", "b·]]"),
        ("time -p\\\n a &&\\\n{\\\n b; }", "a b"),
        ("a \"$HO\\\nME/b\" $X\\\n c", "a·?/b·?·c"),
        ("[[ 1 -eq 1&&2 -gt 1 ]] && a", "a"),
        (commit, "cat git·commit·-m·?"),
    ] {
        assert_eq!(commands(line).join(" "), expected, "{line}");
    }
}

#[test]
fn the_plain_spellings_see_through_folders_and_wrappers() {
    for (line, expected) in [
        ("X=1 /bin/rm -f a", "rm·-f·a"),
        ("sudo -nu root env -i A=b timeout -k 1 --foreground 5 nice -n5 rm a", "rm·a"),
        ("command -p exec -a name ./rm a", "rm·a"),
        ("xargs -0 -I % rm %.bak", "rm·?.bak·?"),
        ("xargs -EIx -I % git %", "git·?·?"),
        ("xargs -I a -0I% -- git % a", "git·?·a·?"),
        ("env a.b=1 c/d=2 rm a", "rm·a"),
        ("nice ./a=b/rm a", "rm·a"),
        (r"find . -name x -exec rm -f {} \; -print", "rm·-f·?"),
        ("git -C site --no-pager -c a=b push", "git·push"),
    ] {
        let found = analyse(line).unwrap();
        let plain: Vec<_> = found.commands[0].plain.iter().map(|words| shown(words)).collect();
        assert!(plain.iter().any(|words| words == expected), "{line}: {plain:?}");
    }
    assert!(analyse("command -v rm").unwrap().commands[0].wrapped.is_empty());
}

#[test]
fn a_redirection_has_each_path_that_it_may_be() {
    for (line, expected) in [
        ("a >o 2>>e <i &>b >|c", ">o >e <i >b >c"),
        ("a 2>&1 >/dev/null >&2 < <(b) <<< c", ""),
        ("a <>f", "<f >f"),
        ("a > $F; b > ~/x; c > *.log", "> > >"),
        ("a >x; cd sub && b >y; c >/tmp/z", ">x >y,sub/y >/tmp/z"),
        ("cd $D; a >x", ">"),
        ("builtin cd ..; a >x", ">"),
        ("for n in 1 2; do a >x; cd sub; done", ">"),
        ("f() { a <<E; }\n$(b >x)\nE\ncd sub; f", ">"),
        (&format!("cd {}; a >x", "long/".repeat(1000)), ">"),
    ] {
        let mut found = Vec::new();
        for redirection in analyse(line).unwrap().redirections {
            let paths: Vec<_> =
                redirection.paths.iter().map(|path| path.to_str().unwrap()).collect();
            found.push(format!(
                "{}{}",
                if redirection.writes { '>' } else { '<' },
                paths.join(",")
            ));
        }
        assert_eq!(found.join(" "), expected, "{line}");
    }
}

#[test]
fn what_could_run_anything_is_undecidable() {
    for line in [
        "eval a",
        "sh -c a",
        "bash -ec a",
        "a | bash",
        "bash <(a)",
        "source /dev/stdin",
        "$PROGRAM a",
        "$(a) b",
        "r* a",
        "{a,b} c",
        "env -S 'a b'",
        "sudo -s",
        "timeout $T a",
        "xargs sh -c a",
        "trap a EXIT",
        "a $((n + 1))",
        "((n++))",
        "a ${n:m}",
        "a ${!n}",
        "a ${n@P}",
        "a ${n:-$(b)}",
        "[[ $n -eq 1 ]]",
        "[[ 1 -eq n ]]",
        "[[ $? -eq 1$n ]]",
        "[[ n\\ 1 -eq 1 ]]",
        "[[ 1 -eq ${#n[m]} ]]",
        "[[ 1 && -v n ]]",
        "bash --version -c a",
        "a | ash --version",
        "printf -v 'n[$(a)]' b",
        "read 'n[$(a)]'",
        "git {fd}>x push",
        "a 1<x >/dev/stdout",
        "r\\\nm a",
        "a <<\\\n-E\nE\nb\n-E",
        "git &\\\n\\\n>x push",
        "(\\\n(n))",
        "a $(\\\n(n))",
        "(case a in esac\\\n | b)\nesac)",
        "a \"$$\\\n(b)\"",
        "env $X=1 a",
        "a 'b",
        "a &&",
        "a )",
        "; a",
        "if a; then b",
        "a <<EOF\nb",
        "a $(b <<EOF\nEOF)\nc\nEOF\n)",
        "a\0b",
    ] {
        assert!(analyse(line).is_err(), "{line}: {:?}", analyse(line));
    }
    assert_eq!(commands("bash -e build.sh; . env/bin/activate").len(), 2);
    assert_eq!(commands("bash scripts/dev/setup.sh; source .venv-dev/bin/activate").len(), 2);
}

#[test]
fn an_unknown_word_cannot_add_a_command() {
    for line in [
        "find . $x",
        "find . `a`",
        "find *",
        "find . {-exec,a,\\;}",
        r#"find . "$@""#,
        r#"find . "$x" a \;"#,
        r#"find . -exec a "$x" -exec b \;"#,
        r#"find . -exec a "$x" "$y" b \;"#,
        "a | xargs find .",
        "nice find . -name $x",
        "[ $x ]",
        "test -f $x",
        r#"[ "$x" "$y" ]"#,
        r#"[ "$x" 'n[$(a)]' ]"#,
        "env A=$x a",
        "sudo -n A=1 B=$(b) a",
    ] {
        let why = analyse(line).expect_err(line).to_string();
        assert!(why.contains("can make"), "{line}: {why}");
    }
    for line in [
        r#"find "$folder" -name "$name" -exec grep "$word" {} +"#,
        "find src/* -name '*.rs'",
        "A=$x find .",
        r#"[ -f "$x" ] && [ "$x" = "$y" ] && [ $? -eq 0 ] && [ $# -gt 1 ]"#,
        r#"env A="$x" a"#,
        "env A=1 a $x",
    ] {
        assert!(analyse(line).is_ok(), "{line}: {:?}", analyse(line));
    }
}

#[test]
fn deep_and_long_lines_get_an_answer() {
    for opener in ["$(", "\"$(", "( ", "{ ", "if ", "<(", "${", "f() { ", "nice ", "`"] {
        assert!(analyse(&format!("a; {}b", opener.repeat(50_001))).is_err(), "{opener}");
    }
    assert_eq!(commands(&"cd a; b >c; ".repeat(10_000)).len(), 20_000);
    assert_eq!(commands(&format!("[[ {}a ]] && b", "a&&".repeat(200_000))), ["b"]);
}
