package commands

// Most tools name their tasks plainly, as in db:reset, flywayClean and "database drop".
const (
	// DatabaseWords say that a task is about a database.
	DatabaseWords = "db dbs database databases schema tables sql ecto flyway liquibase prisma postgres mysql mongo"
	// MigrationWords say so too, and with them "down" is a rollback and not a shutdown.
	MigrationWords = "migrate migration migrations"
	// EmptyingWords say that it loses data.
	EmptyingWords = "reset drop wipe purge fresh refresh rollback revert undo downgrade truncate flush nuke destroy " +
		"recreate restore clean empty replant"
	// DatabaseTasks do so under a name that does not say it.
	DatabaseTasks = "db:schema:load db:structure:load db:setup doctrine:fixtures:load d:d:d d:s:d d:f:l " +
		"resetdb site:install"
)

// databaseRows holds the migration tools whose commands do not name a database.
func databaseRows() []Row {
	const options = "-path -database -source -dir -d -e --env -c --config -u --url --dir"
	return []Row{
		{Names: "migrate goose dbmate sql-migrate db-migrate node-pg-migrate migrate-mongo umzug phinx aerich yoyo " +
			"sqitch alembic soda", Does: "runs", Anywhere: true, Long: true, Telling: true, Options: options,
			Subs: []Row{{Names: "down down-to drop reset redo rollback revert downgrade rebase reapply", Does: "changes"}}},
		{Names: "prisma", Does: "runs", Anywhere: true, Telling: true,
			Subs: []Row{{Names: "deploy reset push execute", Does: "changes"}}},
		{Names: "drizzle-kit", Does: "runs", Telling: true, Subs: []Row{{Names: "push push:*", Does: "changes"}}},
		{Names: "atlas", Does: "runs", Subs: []Row{
			{Names: "schema", Does: "runs", Subs: []Row{{Names: "apply clean", Does: "changes", When: dryRun}}},
		}},
		{Names: "wp", Does: "runs", Telling: true, Subs: []Row{
			{Names: "db", Does: "runs", Subs: []Row{
				{Names: "import", Does: "changes"}, {Names: "query", Does: "runs", Then: "databaseStatement"},
			}},
			{Names: "site", Does: "runs", Subs: []Row{{Names: "empty", Does: "changes"}}},
		}},
		{Names: "mongoimport", Does: "runs", When: []Row{{Names: "--drop", Does: "changes"}}},
		{Names: "dropdb dropuser pg_restore pg_dropcluster mysqladmin mongorestore", Does: "changes", Telling: true},
	}
}
