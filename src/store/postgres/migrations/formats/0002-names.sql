--> transaction names
-- Every name that a source, handler or destination has had. Rows, identities and keys use stored, which is the first
-- name, and scope is what the name means as a scope or group. type is a source's provider, or a handler's kind.
-- resembles is a JSON list of the names of which it may be a rename: its jobs are held until that is empty.
-- key_spaces is a JSON list of the sources, scopes and groups under which a handler may keep its keys.
-- said_new is 1 once a config has given the name formerly: [].
create table holdhook.names (
  kind text not null,
  name text not null,
  stored text not null,
  scope text not null,
  type text,
  resembles text not null default '[]',
  key_spaces text not null default '[]',
  said_new integer not null default 0,
  forgotten integer not null default 0,
  merging integer not null default 0,
  position bigint not null,
  primary key (kind, name)
);

insert into holdhook.names (kind, name, stored, scope, type, position)
select 'handler', name, name, name, kind, first_seen_at from holdhook.handlers;

insert into holdhook.names (kind, name, stored, scope, position)
select 'source', source, source, source, coalesce(min(first_started_at), 0)
from (select source, first_started_at from holdhook.sources union all select source, null from holdhook.routes) known
group by source;
