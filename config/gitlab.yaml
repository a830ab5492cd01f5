# GitLab's REST API: projects, issues, merge requests and pipelines. Agents use <gateway>/gitlab as the server's URL.
upstreams:
  gitlab:
    url: https://gitlab.com          # without /api/v4, which SDKs add themselves
    headers:
      Private-Token: ${GITLAB_TOKEN}
    encoded_slashes: true            # a project is named group%2Fproject
    refuse_params: [job_token]
    refuse:                          # they show or make secrets, or grant access
      - ANY /api/v4/personal_access_tokens/{rest*}
      - ANY /api/v4/projects/{project}/access_tokens/{rest*}
      - ANY /api/v4/projects/{project}/deploy_keys/{rest*}
      - ANY /api/v4/projects/{project}/hooks/{rest*}
      - ANY /api/v4/projects/{project}/variables/{rest*}
    tools:
      get_self:
        description: The account that the gateway acts as.
        route: GET /api/v4/user
        ambient: true
      get_version:
        description: The server's version.
        route: GET /api/v4/version
        ambient: true
      # The reply can hold the project's runners_token, whatever the token's scopes. To keep it from agents, give the
      # token's account no role above Developer.
      get_project:
        description: One project, by its id or its path.
        route: GET /api/v4/projects/{project}
        ambient: true                # python-gitlab reads it before anything inside it
      list_projects:
        description: The projects that the account can see.
        route: GET /api/v4/projects
      list_tree:
        description: The files and folders of a repository.
        route: GET /api/v4/projects/{project}/repository/tree
      get_file:
        description: One file, at a ref.
        route:
          - GET /api/v4/projects/{project}/repository/files/{path}
          - GET /api/v4/projects/{project}/repository/files/{path}/raw
      list_commits:
        description: The commits of a repository.
        route: GET /api/v4/projects/{project}/repository/commits
      list_issues:
        description: The issues of a project.
        route: GET /api/v4/projects/{project}/issues
      get_issue:
        description: One issue.
        route: GET /api/v4/projects/{project}/issues/{iid}
      create_issue:                  # a description or a note may hold quick actions, such as /close
        description: Opens an issue with a title and a description.
        route: POST /api/v4/projects/{project}/issues
        effect: write
        limit: 30/hour
      update_issue:
        description: Edits, closes or reopens an issue.
        route: PUT /api/v4/projects/{project}/issues/{iid}
        effect: write
      comment_on_issue:
        description: Adds a note to an issue.
        route: POST /api/v4/projects/{project}/issues/{iid}/notes
        effect: write
      list_merge_requests:
        description: The merge requests of a project.
        route: GET /api/v4/projects/{project}/merge_requests
      get_merge_request:
        description: One merge request.
        route: GET /api/v4/projects/{project}/merge_requests/{iid}
      list_diffs:
        description: What a merge request changes.
        route: GET /api/v4/projects/{project}/merge_requests/{iid}/diffs
      create_merge_request:
        description: Opens a merge request from source_branch to target_branch.
        route: POST /api/v4/projects/{project}/merge_requests
        effect: write
        rules:
          - when: has(args.description) && args.description.matches(r"(?m)^\s*/")
            then: step_up
            message: A line that opens with / may be a quick action, such as /merge.
      comment_on_merge_request:
        description: Adds a note to a merge request.
        route: POST /api/v4/projects/{project}/merge_requests/{iid}/notes
        effect: write
        rules:
          - when: args.body.matches(r"(?m)^\s*/")
            then: step_up
            message: A line that opens with / may be a quick action, such as /merge.
      merge:
        description: Merges a merge request.
        route: PUT /api/v4/projects/{project}/merge_requests/{iid}/merge
      get_pipelines:
        description: The pipelines of a project, or one.
        route: ["GET /api/v4/projects/{project}/pipelines", "GET /api/v4/projects/{project}/pipelines/{id}"]
      run_pipeline:
        description: Runs a pipeline on a ref.
        route: POST /api/v4/projects/{project}/pipeline
      delete_project:
        description: Deletes a project.
        route: DELETE /api/v4/projects/{project}
        permission: gitlab:admin
        resource: "{project}"
      graphql:                       # the gate cannot tell a query from a mutation, so a human approves each
        description: Any GraphQL query or mutation.
        route: POST /api/graphql
        permission: gitlab:admin
