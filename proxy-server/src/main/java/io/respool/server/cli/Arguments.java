package io.respool.server.cli;

import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.server.settings.Assignment;
import io.respool.server.settings.Names;
import io.respool.server.settings.Sources;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.MissingParameterException;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;

/**
 * The command line, with a flag for each declared setting. picocli's own errors quote arguments, which may be
 * passwords, and so are never shown.
 */
record Arguments(Action action, List<Assignment> flags) {
    /** What the program was asked to do. */
    enum Action {
        SERVE,
        CHECK,
        DEMO,
        HELP,
        VERSION
    }

    static Arguments parse(String... args) {
        CommandLine line = commandLine();
        ParseResult result;
        try {
            result = line.parseArgs(args);
        } catch (MissingParameterException e) {
            OptionSpec option = (OptionSpec) e.getMissing().get(0);
            throw new ConfigException(option.longestName() + ": expected " + option.paramLabel() + " after it");
        } catch (ParameterException e) {
            throw new ConfigException("cannot read the command line; see --help");
        }
        if (result.isUsageHelpRequested() || result.isVersionHelpRequested()) {
            return new Arguments(result.isUsageHelpRequested() ? Action.HELP : Action.VERSION, List.of());
        }
        List<Assignment> flags = new ArrayList<>();
        for (Setting<?> setting : settings()) {
            OptionSpec option = result.matchedOption("--" + setting.name());
            if (option != null) {
                List<String> values = option.stringValues();
                String text = setting.isList() ? String.join(",", values) : values.get(values.size() - 1);
                flags.add(new Assignment(setting.name(), text, option.longestName()));
            }
        }
        return new Arguments(action(result.unmatched(), line, args), flags);
    }

    static String help() {
        return commandLine().getUsageMessage(CommandLine.Help.Ansi.OFF);
    }

    private static Action action(List<String> unmatched, CommandLine line, String[] args) {
        Action action = Action.SERVE;
        for (String word : unmatched) {
            if (action == Action.SERVE && (word.equals("check") || word.equals("demo"))) {
                action = word.equals("check") ? Action.CHECK : Action.DEMO;
            } else if (word.startsWith("--")) {
                throw new ConfigException(Names.unknown(
                        "flag",
                        word.split("=", 2)[0],
                        line.getCommandSpec().optionsMap().keySet()));
            } else {
                throw new ConfigException("argument " + (List.of(args).lastIndexOf(word) + 1)
                        + " is not check, demo or a --flag; see --help");
            }
        }
        return action;
    }

    private static List<Setting<?>> settings() {
        List<Setting<?>> settings = new ArrayList<>(Sources.declared());
        settings.add(0, Sources.CONFIG);
        return settings;
    }

    private static CommandLine commandLine() {
        // Every flag is text, so picocli need not load the JDK's SQL and time classes for their converters.
        System.setProperty("picocli.converters.excludes", "java.sql.*,java.time.*,java.nio.*");
        CommandSpec spec = CommandSpec.create().name("respool");
        spec.parser().expandAtFiles(false).overwrittenOptionsAllowed(true).unmatchedArgumentsAllowed(true);
        spec.interpolateVariables(false);
        spec.usageMessage()
                .width(100)
                .longOptionsMaxWidth(32)
                .sortOptions(false)
                .customSynopsis(
                        "respool [flags]         Run the proxy",
                        "       respool check [flags]   Check the settings against Redis; exit 0 or 1",
                        "       respool demo [flags]    Run the proxy before a private, throwaway Redis")
                .optionListHeading("%nFlags:%n")
                .footer(
                        "",
                        "Each flag is also a variable (RESPOOL_TLS_CERT) and a key of the file (tls-cert).",
                        "Flags win over variables, and variables over the file.",
                        "SIGHUP reloads the file. SIGTERM drains and exits 0.");
        for (Setting<?> setting : settings()) {
            String fallback = setting.defaultText().isEmpty() ? "" : " Default: " + setting.defaultText();
            OptionSpec.Builder option = OptionSpec.builder("--" + setting.name())
                    .type(String.class)
                    .paramLabel(setting.label())
                    .description((setting.help() + fallback).replace("%", "%%"));
            spec.addOption((setting.isSwitch() ? option.arity("0..1").fallbackValue("true") : option).build());
        }
        spec.addOption(OptionSpec.builder("-h", "--help")
                .usageHelp(true)
                .description("Print this help.")
                .build());
        spec.addOption(OptionSpec.builder("-V", "--version")
                .versionHelp(true)
                .description("Print the version.")
                .build());
        return new CommandLine(spec).setPosixClusteredShortOptionsAllowed(false);
    }
}
