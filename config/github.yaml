# GitHub's REST API: repositories, issues and pull requests. Agents use <gateway>/github as their base URL.
# For GitHub Enterprise Server the url is https://HOST/api/v3, and GraphQL, at /api/graphql, is an upstream of its own.
upstreams:
  github:
    url: https://api.github.com
    headers:
      Authorization: Bearer ${GITHUB_TOKEN}
    rewrite_urls: true               # SDKs follow the `url` fields of replies
    encoded_slashes: true            # in the names of branches and labels
    refuse:                          # they grant access, which would outlast the agent's
      - ANY /user/keys/{rest*}
      - ANY /repos/{owner}/{repo}/keys/{rest*}
      - ANY /repos/{owner}/{repo}/hooks/{rest*}
      - ANY /repos/{owner}/{repo}/collaborators/{rest*}
      - ANY /repos/{owner}/{repo}/actions/secrets/{rest*}
    tools:
      get_self:
        description: The account that the gateway acts as.
        route: GET /user
        ambient: true
      get_rate_limit:
        description: How many requests are left.
        route: GET /rate_limit
        ambient: true
      # For a private repository the reply can hold a temp_clone_token, which clones it without the gateway. A token
      # that cannot read code avoids that: a fine-grained one without Contents, or a classic one with only public_repo.
      get_repository:
        description: One repository.
        route: GET /repos/{owner}/{repo}
        ambient: true                # PyGithub reads it before anything inside it
      list_repositories:
        description: The repositories of the account, or of an organization.
        route: [GET /user/repos, "GET /orgs/{org}/repos"]
      get_contents:
        description: A file, or the entries of a folder.
        route: GET /repos/{owner}/{repo}/contents/{path*}
      get_branches:
        description: The branches, or one.
        route: ["GET /repos/{owner}/{repo}/branches", "GET /repos/{owner}/{repo}/branches/{branch}"]
      get_commits:
        description: The commits, or one with its changes.
        route: ["GET /repos/{owner}/{repo}/commits", "GET /repos/{owner}/{repo}/commits/{ref}"]
      search:
        description: Searches code, issues and pull requests, or repositories, by q.
        route: GET /search/{kind}
        limit: 30/minute
      list_issues:
        description: The issues of a repository, with its pull requests.
        route: GET /repos/{owner}/{repo}/issues
      get_issue:
        description: One issue.
        route: GET /repos/{owner}/{repo}/issues/{number}
      list_comments:
        description: The comments on an issue or a pull request.
        route: GET /repos/{owner}/{repo}/issues/{number}/comments
      create_issue:
        description: Opens an issue with a title and a body.
        route: POST /repos/{owner}/{repo}/issues
        effect: write
        limit: 30/hour
      update_issue:
        description: Edits, closes or reopens an issue.
        route: PATCH /repos/{owner}/{repo}/issues/{number}
        effect: write
      create_comment:
        description: Comments on an issue or a pull request.
        route: POST /repos/{owner}/{repo}/issues/{number}/comments
        effect: write
      list_pulls:
        description: The pull requests of a repository.
        route: GET /repos/{owner}/{repo}/pulls
      get_pull:
        description: One pull request.
        route: GET /repos/{owner}/{repo}/pulls/{number}
      list_pull_files:
        description: The files that a pull request changes.
        route: GET /repos/{owner}/{repo}/pulls/{number}/files
      create_pull:
        description: Opens a pull request from head to base.
        route: POST /repos/{owner}/{repo}/pulls
        effect: write
      review_pull:
        description: Reviews a pull request.
        route: POST /repos/{owner}/{repo}/pulls/{number}/reviews
        effect: write
        rules:
          - when: has(args.event) && args.event != "COMMENT" && args.event != "REQUEST_CHANGES"
            then: step_up
            message: An approving review can let a pull request be merged.
      put_file:
        description: Commits one file.
        route: PUT /repos/{owner}/{repo}/contents/{path*}
        effect: write
        rules:
          - when: '!has(args.branch) || !args.branch.startsWith("agent/")'
            then: step_up
            message: Only branches under agent/ take commits without a human.
      merge_pull:
        description: Merges a pull request.
        route: PUT /repos/{owner}/{repo}/pulls/{number}/merge
      delete_repository:
        description: Deletes a repository.
        route: DELETE /repos/{owner}/{repo}
        permission: github:admin
        resource: "{owner}/{repo}"
      graphql:                       # the gate cannot tell a query from a mutation, so a human approves each
        description: Any GraphQL query or mutation.
        route: POST /graphql
        permission: github:admin
