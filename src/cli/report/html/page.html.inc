R"html({{%AUTOESCAPE context="HTML"}}<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; script-src 'sha256-{{script_hash}}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Guard report: {{database}}</title>
<style>{{style:none}}</style>
<script>{{script:none}}</script>
</head>
<body>
<svg class="shared" aria-hidden="true"><defs>
<marker id="arrow" viewBox="0 0 10 10" refX="0" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 1L10 5L0 9z"/></marker>
<pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="2" height="5"/></pattern>
</defs></svg>
<header>
<p class="product">copilot_guard {{version}} report</p>
<h1>What the model can read in <span class="name">{{database}}</span></h1>
<p class="quiet">{{#has_from}}From {{from}} to {{written}} UTC.{{/has_from}}{{#no_from}}All stored records, up to {{written}} UTC.{{/no_from}}
PostgreSQL {{postgres}}. This page holds no value from any table.</p>
</header>
{{#has_version}}
<nav>
<a href="#attention">Attention</a> <a href="#roles">Roles</a> <a href="#flows">Flows</a> <a href="#activity">Activity</a>
<a href="#audit">Audit</a> <a href="#changes">Changes</a> <a href="#chain">Chain</a>
<output id="matches" for="search"></output>
<input id="search" type="search" placeholder="Search names, rules, users" aria-label="Search this report">
</nav>
{{/has_version}}
<main>
{{#has_is_new}}
<section id="next">
<h2>What to do next</h2>
<p>No role is guarded yet, so there is little to report. Run these as a superuser, with your own names for <code>llm</code> and the column.</p>
<ol>
{{#no_version}}
<li>Add <code>copilot_guard</code> to <code>shared_preload_libraries</code>, restart the server, and create the extension in this database.
<pre>CREATE EXTENSION copilot_guard;</pre></li>
{{/no_version}}
<li>Find the sensitive columns, and restrict them.
<pre>SELECT * FROM copilot_guard.suggest_restrictions();
SELECT copilot_guard.restrict_column('customers', 'email');</pre></li>
<li>Guard the role that the model connects with. Observe mode refuses nothing yet.
<pre>SELECT copilot_guard.guard_role('llm', '{"mode": "observe", "record_reads": true}');</pre></li>
<li>Let the model work for a few days, and write this report again.</li>
</ol>
</section>
{{/has_is_new}}
{{#has_version}}
<section id="attention">
<h2>Needs attention</h2>
{{#no_attention}}<p class="empty">Nothing needs attention.</p>{{/no_attention}}
<ul class="list attention">
{{#attention}}
<li><span class="severity {{severity}}">{{severity}}</span> <div><a href="#{{section}}">{{headline}}</a> <p>{{detail}}</p></div></li>
{{/attention}}
</ul>
<dl class="figures">
<div><dt>Guarded roles</dt><dd>{{role_count}}</dd></div>
<div><dt>Restrictions</dt><dd>{{restrictions}}</dd></div>
<div><dt>Reads</dt><dd>{{reads}}</dd></div>
<div><dt>Refused</dt><dd>{{refused}}</dd></div>
<div><dt>Would have been refused</dt><dd>{{observed}}</dd></div>
</dl>
</section>

<section id="roles">
<h2>What each role gets</h2>
<p class="quiet">A <b>refused</b> column cannot be used at all, and a <b>hidden</b> one shows a placeholder. A <b>pseudonym</b> is a token that
can be counted and joined. A <b>masked</b> column shows its owner's expression. An <b>open</b> one shows its real values.</p>
{{#no_roles}}<p class="empty">No role is guarded.</p>{{/no_roles}}
{{#roles}}
<article class="group">
<h3 class="context"><span class="name">{{role}}</span>
{{#has_enforces}}<span class="tag">enforced</span>{{/has_enforces}}
{{#has_observes}}<span class="severity critical">observe mode: none of this is enforced</span>{{/has_observes}}
{{#has_is_unreadable}}<span class="severity high">its policy cannot be read, so it is refused</span>{{/has_is_unreadable}}
{{#has_is_closed}}<span class="tag">closed by default</span>{{/has_is_closed}}</h3>
<p class="totals">{{#totals}}<span class="treatment {{kind}}">{{count}} {{word}}</span> {{/totals}}</p>
{{#has_settings}}<p class="quiet">Beyond the defaults: {{#settings}}<code>{{key}}: {{value}}</code> {{/settings}}</p>{{/has_settings}}
{{#has_relations}}
<table class="access"><thead><tr><th>Relation</th><th>Columns</th></tr></thead><tbody class="list">
{{#relations}}
<tr><th scope="row"><span class="name">{{relation}}</span> <small>{{type}}</small></th><td>{{#treatments}}<p><span class="treatment {{kind}}">{{word}}</span> <span class="name">{{#columns}}{{column}}{{#has_detail}} <small>({{detail}})</small>{{/has_detail}}{{#columns_separator}}, {{/columns_separator}}{{/columns}}</span></p> {{/treatments}}</td></tr>
{{/relations}}
</tbody></table>
{{/has_relations}}
</article>
{{/roles}}
</section>

<section id="flows">
<h2>Where restricted data flows</h2>
<p class="quiet">What derives from a restricted column is restricted too, unless an owner has <b>released</b> it. A rounded box is a function.
A dashed arrow is a filter or a join. SQL that a function builds as it runs is not drawn.</p>
{{#no_drawings}}<p class="empty">No column or table is restricted. <code>copilot_guard.suggest_restrictions()</code> lists likely ones.</p>{{/no_drawings}}
<div class="list drawings">
{{#drawings}}
<figure>
<figcaption><b class="name">{{name}}</b> {{#has_class}}<span class="tag">class {{class}}</span> {{/has_class}}{{#gets}}<span class="treatment {{kind}}">{{word}} for {{role}}{{#has_observes}}, once enforced{{/has_observes}}</span> {{/gets}}</figcaption>
<div class="canvas"><svg width="{{width}}" viewBox="0 0 {{width}} {{height}}" role="img" aria-label="Where {{name}} flows">
{{#edges}}<path class="edge{{#has_is_dashed}} dashed{{/has_is_dashed}}" d="{{path}}"/>{{/edges}}
{{#nodes}}<g class="node {{state}}" transform="translate({{x}} {{y}})"><title>{{full}} </title><rect width="{{w}}" height="{{h}}" rx="{{radius}}"/><text x="11" y="18">{{label}} </text><text class="note" x="11" y="33">{{note}} </text></g>{{/nodes}}
</svg></div>
{{#has_stays}}<p class="quiet">Nothing derives from it.</p>{{/has_stays}}
{{#has_others}}<details><summary>{{more}} more places are not drawn</summary><ul>{{#others}}<li><span class="name">{{full}}</span> <small>{{note}}</small></li> {{/others}}</ul></details>{{/has_others}}
</figure>
{{/drawings}}
</div>
</section>

<section id="activity">
<h2>Reads and refusals</h2>
{{#no_charts}}<p class="empty">Nothing was read or refused in this period. Reads are recorded for roles whose policy has <code>"record_reads": true</code>.</p>{{/no_charts}}
{{#charts}}
<figure class="chart">
<figcaption><b>{{title}} per {{unit}}</b> {{#legend}}<span class="key"><svg viewBox="0 0 12 12" aria-hidden="true"><rect class="{{series}}" x="0.5" y="0.5" width="11" height="11"/></svg> {{word}}</span> {{/legend}}</figcaption>
<svg viewBox="0 0 1000 152" role="img" aria-label="{{title}} per {{unit}}">
{{#levels}}<line x1="64" x2="984" y1="{{y}}" y2="{{y}}"/><text x="58" y="{{y}}" dy="4" text-anchor="end">{{value}}</text>{{/levels}}
{{#times}}<text x="{{x}}" y="147" text-anchor="middle">{{label}}</text>{{/times}}
{{#blocks}}<rect class="{{series}}" x="{{x}}" y="{{y}}" width="{{w}}" height="{{h}}"><title>{{label}}: {{count}} {{word}}</title></rect>{{/blocks}}
</svg>
</figure>
{{/charts}}
{{#by_rule}}
<article class="group"><h3>By rule</h3>
<table class="counts"><thead><tr><th>Rule</th><th>Refused</th><th>Would have been refused</th><th>Latest</th></tr></thead><tbody class="list">
{{#items}}<tr><th scope="row" class="name">{{key}} </th><td>{{refused}}</td><td>{{observed}}</td><td>{{last}}</td></tr>{{/items}}
</tbody></table></article>
{{/by_rule}}
{{#by_column}}
<article class="group"><h3>By column</h3>
<table class="counts"><thead><tr><th>Column or relation</th><th>Reads</th><th>Refused</th><th>Would have been refused</th><th>Latest</th></tr></thead><tbody class="list">
{{#items}}<tr><th scope="row" class="name">{{key}} </th><td>{{reads}}</td><td>{{refused}}</td><td>{{observed}}</td><td>{{last}}</td></tr>{{/items}}
</tbody></table>{{#has_left_out}}<p class="quiet">{{left_out}} more are left out.</p>{{/has_left_out}}</article>
{{/by_column}}
{{#by_end_user}}
<article class="group"><h3>By end user</h3>
<table class="counts"><thead><tr><th>End user</th><th>Reads</th><th>Rows</th><th>Refused</th><th>Would have been refused</th><th>Latest</th></tr></thead><tbody class="list">
{{#items}}<tr><th scope="row"><span class="name">{{key}}</span> {{#no_key}}<i>none given</i>{{/no_key}}</th><td>{{reads}}</td><td>{{rows}}</td><td>{{refused}}</td><td>{{observed}}</td><td>{{last}}</td></tr>{{/items}}
</tbody></table>{{#has_left_out}}<p class="quiet">{{left_out}} more are left out.</p>{{/has_left_out}}</article>
{{/by_end_user}}
<div id="statements">
{{#statement_lists}}
<article class="group"><h3>{{title}}</h3>
<p class="quiet">The commonest first, without their constants. The model wrote them.</p>
<ul class="list entries">
{{#items}}<li><p><b class="name">{{rule}}</b> <span class="name">{{object}}</span> <small>{{count}}× by <span class="name">{{role}}</span>, latest {{last}}{{#has_end_user}}; one end user was <span class="name">{{end_user}}</span>{{/has_end_user}}{{#has_application}}; one application was <span class="name">{{application}}</span>{{/has_application}}</small></p> {{#has_statement}}<pre>{{statement}}</pre>{{/has_statement}}</li>{{/items}}
</ul>{{#has_left_out}}<p class="quiet">{{left_out}} more are left out. The view <code>copilot_guard.events</code> has them.</p>{{/has_left_out}}</article>
{{/statement_lists}}
</div>
</section>

<section id="audit">
<h2>Audit</h2>
<p class="quiet">Read a fix before you run it, and run a role's fixes from the top. Where no SQL is safe, there is advice.</p>
{{#no_findings}}<p class="empty">The audit has no findings.</p>{{/no_findings}}
{{#findings}}
<article class="group">
<h3 class="context"><span class="severity {{severity}}">{{severity}}</span> <span class="name">{{code}}</span> <small>{{count}} for <span class="name">{{role}}</span></small></h3>
<ul class="list entries short">
{{#items}}<li><p><b class="name">{{object}}</b>: {{sentence}}. <i>{{advice}}</i></p> {{#has_sql}}<pre>{{sql}}</pre>{{/has_sql}}</li>{{/items}}
</ul></article>
{{/findings}}
{{#has_suspects}}
<article class="group" id="suspects"><h3>Columns that look sensitive</h3>
<ul class="list entries short">
{{#suspects}}<li><p><b class="name">{{object}}</b>: {{sentence}}.</p> <pre>{{sql}}</pre></li>{{/suspects}}
</ul></article>
{{/has_suspects}}
</section>

<section id="changes">
<h2>Changes of policy</h2>
{{#no_changes}}<p class="empty">The policy did not change in this period.</p>{{/no_changes}}
{{#changes}}
<table class="changes"><thead><tr><th>When</th><th>By</th><th>Object</th><th>Before</th><th>After</th></tr></thead><tbody class="list">
{{#items}}<tr><td>{{when}} </td><td class="name">{{role}} </td><th scope="row"><span class="name">{{object}}</span> <small>{{change}}</small> </th><td class="name">{{old}}{{#no_old}}–{{/no_old}} </td><td class="name">{{new}}{{#no_new}}–{{/no_new}}</td></tr>{{/items}}
</tbody></table>{{#has_left_out}}<p class="quiet">{{left_out}} older ones are left out.</p>{{/has_left_out}}
{{/changes}}
</section>

<section id="chain">
<h2>Can the record be trusted?</h2>
<p class="quiet">Each record holds the hash of the one before, across all databases of the server. Whoever can write to the store could rebuild
a whole chain, so compare its head with the one in the server log.</p>
<ul class="list entries">
{{#chains}}<li><p>{{#has_ok}}<b class="good">The chain of {{stream}} verifies.</b>{{/has_ok}}{{#no_ok}}<b class="bad">The chain of {{stream}} does not verify:</b> {{problem}}.{{/no_ok}}
Records checked: {{lines}}. {{#has_store_problem}}<b class="bad">The store has a problem:</b> {{store_problem}}{{/has_store_problem}}</p> {{#has_head}}<p class="quiet">Head: <span class="name">{{head}}</span></p>{{/has_head}}</li>{{/chains}}
{{#gaps}}<li><p>In this period, {{lost_events}} events and {{lost_reads}} reads were lost.{{#has_interruptions}} Interruptions of the store, in which more may have been: {{interruptions}}.{{/has_interruptions}}</p></li>{{/gaps}}
</ul>
</section>
{{/has_version}}
</main>
</body>
</html>
)html"
