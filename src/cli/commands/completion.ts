import type { Command, Option } from "commander";
import { print } from "../terminal/output.ts";

/**
 * Each script hands the words up to the cursor to `berth __complete`, so none knows a command or goes out of date.
 * It answers with a line for each candidate: the word, a tab and a description. With no answer, files are offered.
 */
const SCRIPTS: Record<string, string> = {
  bash: `_berth() {
  local word
  COMPREPLY=()
  while IFS=$'\\t' read -r word _; do
    COMPREPLY+=("$word")
  done < <(berth __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _berth berth`,
  zsh: `#compdef berth
_berth() {
  local -a found
  found=(\${(f)"$(berth __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  found=("\${(@)found/$'\\t'/:}")
  if (( $#found )); then _describe berth found; else _files; fi
}
if [[ $funcstack[1] == _berth ]]; then _berth; else compdef _berth berth; fi`,
  fish: `function __berth_complete
    set -l current (commandline -ct)
    set -l found (berth __complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
    if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$current"; end
end
complete -c berth -f -a '(__berth_complete)'`,
};

type Candidate = [word: string, description: string];

/** Where some words lead: to a command, and perhaps to one of its options that still lacks its value. */
interface Position {
  command: Command;
  option: Option | undefined;
}

function follow(program: Command, words: string[]): Position {
  let command = program;
  let option: Option | undefined;
  for (const word of words) {
    if (option) option = undefined;
    else {
      option = command.options.find(({ long, short, required }) => required && (word === long || word === short));
      command = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word)) ?? command;
    }
  }
  return { command, option };
}

function candidatesAt({ command, option }: Position, begun: string): Candidate[] {
  const bare = (choices: string[] = []): Candidate[] => choices.map((choice) => [choice, ""]);
  if (option) return bare(option.argChoices);
  const help = command.createHelp();
  if (begun.startsWith("-"))
    return help.visibleOptions(command).map(({ long, flags, description }) => [long ?? flags.slice(0, 2), description]);
  const commands = help.visibleCommands(command).map((each): Candidate => [each.name(), each.description()]);
  return [...commands, ...command.registeredArguments.flatMap(({ argChoices }) => bare(argChoices))];
}

/** The last of `words` is the one at the cursor. */
export function complete(program: Command, words: string[]): Candidate[] {
  // bash makes three words of `--flag=value`.
  const before = words.slice(0, -1).filter((word) => word !== "=");
  const begun = (words.at(-1) ?? "").replace(/^=$/, "");
  if (before.includes("--")) return [];
  // The other shells leave it one.
  const [, flag, value] = /^(--[\w-]+)=(.*)/.exec(begun) ?? [];
  if (flag) return complete(program, [...before, flag, value ?? ""]).map(([word, text]) => [`${flag}=${word}`, text]);
  return candidatesAt(follow(program, before), begun).filter(([word]) => word.startsWith(begun));
}

/** It must come last, so that the program has all its commands by the time that these run. */
export function register(program: Command): void {
  program
    .command("completion")
    .description("Print a script that makes a shell complete berth's commands and options")
    .addArgument(program.createArgument("<shell>").choices(Object.keys(SCRIPTS)))
    .action((shell: string) => print(SCRIPTS[shell] as string));
  program.command("__complete [words...]", { hidden: true }).action((words: string[]) => {
    for (const [word, description] of complete(program, words)) print(`${word}\t${description.split("\n")[0]}`);
  });
}
